#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/descriptor.h"
#include "host/files.h"
#include "host/xid.h"

namespace gpugate {

// All the records of one kind on one device.
struct XidTally {
    Xid xid;
    std::uint64_t count = 0;
    std::uint64_t last = 0;  // the sequence number of the latest
    std::string line;        // its text
    GPUGATE_FIELDS(xid, count, last, line)
};

// What the kernel log of one boot has held, also in records that have since been overwritten.
struct LogDigest {
    std::optional<std::uint64_t> cursor;  // the sequence number of the last record read
    std::vector<XidTally> xids;
    GPUGATE_FIELDS(cursor, xids)

    // Adds one line of /dev/kmsg, unless it is behind the cursor. A line in the form of dmesg or syslog counts as the
    // next record. Returns how many records are missing before it.
    std::uint64_t add(std::string_view line, bool while_killing = false);
};

// Reads /dev/kmsg, going on from where it stopped.
class KernelLog {
  public:
    explicit KernelLog(const Path& sysroot);

    // `while_killing` marks the new Xids as logged while gpugate killed a worker.
    void read_into(LogDigest& digest, bool while_killing = false);
    // Why the log is not known to be clean: it cannot be read, or records were overwritten unread.
    const std::optional<std::string>& gap() const { return gap_; }

  private:
    Path path_;
    Descriptor file_;
    std::optional<std::string> gap_;
};

}  // namespace gpugate
