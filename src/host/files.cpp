#include "host/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/error.h"
#include "common/text.h"
#include "host/descriptor.h"

namespace gpugate {
namespace {

// Follows `path` from the root as the kernel would, and returns where it leads.
Path walk_trusted(const Path& path, int& links_left) {
    Path here;
    for (const Path& part : path) {
        if (part.empty() || part == ".") continue;
        here = part == ".." ? here.parent_path() : here / part;
        struct stat info {};
        if (lstat(here.c_str(), &info) != 0) throw Error("{}: {}", here.string(), errno_text());
        if (info.st_uid != 0 && info.st_uid != geteuid())
            throw Error("{} belongs to user {}, not to root", here.string(), info.st_uid);
        if (S_ISLNK(info.st_mode)) {
            if (--links_left < 0) throw Error("{}: {}", path.string(), errno_text(ELOOP));
            here = walk_trusted(here.parent_path() / std::filesystem::read_symlink(here), links_left);
            continue;
        }
        // In a sticky folder such as /tmp, others cannot replace an entry that they do not own.
        const bool sticky = S_ISDIR(info.st_mode) && (info.st_mode & S_ISVTX) != 0;
        const bool shared = (info.st_mode & S_IWOTH) != 0 || ((info.st_mode & S_IWGRP) != 0 && info.st_gid != 0);
        if (shared && !sticky) throw Error("{} is writable by users other than root", here.string());
    }
    return here;
}

}  // namespace

std::string read_file(const Path& path, Bytes limit) {
    // A FIFO with no writer must not block the open.
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file || fcntl(file.get(), F_SETFL, 0) != 0) throw Error("cannot read {}: {}", path.string(), errno_text());
    std::string content;
    std::array<char, 16384> block{};
    for (;;) {
        const ssize_t length = read(file.get(), block.data(), block.size());
        if (length == 0) return content;
        if (length < 0 && errno != EINTR) throw Error("cannot read {}: {}", path.string(), errno_text());
        if (length > 0) content.append(block.data(), static_cast<size_t>(length));
        if (content.size() > limit) throw Error("{} is larger than {}", path.string(), format_size(limit));
    }
}

std::optional<std::string> read_value(const Path& path) {
    try {
        return std::string(trim(read_file(path, MiB)));
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::vector<Path> list_folder(const Path& folder) {
    std::vector<Path> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end; at.increment(error))
        entries.push_back(at->path());
    std::sort(entries.begin(), entries.end());
    return entries;
}

bool file_exists(const Path& path) { return access(path.c_str(), F_OK) == 0; }

void make_folder(const Path& folder) {
    if (folder.empty() || file_exists(folder)) return;
    make_folder(folder.parent_path());
    if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST)
        throw Error("cannot make {}: {}", folder.string(), errno_text());
}

void write_atomically(const Path& path, std::string_view content, mode_t mode) {
    make_folder(path.parent_path());
    std::string draft = path.string() + ".XXXXXX";
    const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file) throw Error("cannot write {}: {}", path.string(), errno_text());
    while (!content.empty()) {
        const ssize_t length = write(file.get(), content.data(), content.size());
        if (length < 0 && errno != EINTR) break;
        if (length > 0) content.remove_prefix(static_cast<size_t>(length));
    }
    if (content.empty() && fchmod(file.get(), mode) == 0 && rename(draft.c_str(), path.c_str()) == 0) return;
    const std::string why = errno_text();
    unlink(draft.c_str());
    throw Error("cannot write {}: {}", path.string(), why);
}

void require_trusted(const Path& path) {
    int links_left = 40;
    walk_trusted(std::filesystem::absolute(path), links_left);
}

}  // namespace gpugate
