#include "host/capture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/error.h"

namespace gpugate {

Capture::Capture(std::string_view content) : file_(memfd_create("gpugate", MFD_CLOEXEC)) {
    if (!file_ || pwrite(file_.get(), content.data(), content.size(), 0) != std::ssize(content) ||
        fcntl(file_.get(), F_SETFL, O_APPEND) != 0)
        throw Error("cannot make a file in memory: {}", errno_text());
}

Bytes Capture::size() const {
    struct stat info {};
    return fstat(file_.get(), &info) == 0 ? static_cast<Bytes>(info.st_size) : 0;
}

std::string Capture::tail(Bytes limit) const {
    const Bytes end = size();
    std::string content(std::min(end, limit), '\0');
    const ssize_t length = pread(file_.get(), content.data(), content.size(), static_cast<off_t>(end - content.size()));
    content.resize(static_cast<size_t>(std::max<ssize_t>(length, 0)));
    return content;
}

}  // namespace gpugate
