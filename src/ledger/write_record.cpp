#include "common/json.h"
#include "ledger/run_record.h"

namespace gpugate {

std::string write_record(const RunRecord& record) { return encode(record); }

}  // namespace gpugate
