#pragma once

#include "ledger/database.h"
#include "report/report.h"

namespace gpugate {

// The history of a node's checks, in STATE_DIR/ledger.db. Everything here throws Error.
class Ledger {
  public:
    // Makes it if there is none. One of a newer schema is refused.
    explicit Ledger(const Path& state_dir);

    void add(const Report& report);

  private:
    Database database_;
};

}  // namespace gpugate
