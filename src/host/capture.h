#pragma once

#include <string>
#include <string_view>

#include "common/units.h"
#include "host/descriptor.h"

namespace gpugate {

// A file in memory for a child's input or output. Unlike a pipe it never blocks the child, needs no disk, and can be
// read while an unkillable grandchild holds it open.
class Capture {
  public:
    explicit Capture(std::string_view content = {});

    int descriptor() const { return file_.get(); }
    Bytes size() const;
    // The last `limit` bytes written.
    std::string tail(Bytes limit) const;

  private:
    Descriptor file_;
};

}  // namespace gpugate
