#include "common/json.h"
#include "fleet/fleet.h"
#include "history/calibration.h"
#include "history/digest.h"
#include "history/replay.h"
#include "history/stock.h"
#include "watch/watch.h"

// What the commands print with --json, in one file because the JSON library is slow to compile.
namespace gpugate {

template std::string encode(const FleetSummary&);
template std::string encode(const HistorySummary&);
template std::string encode(const Proposal&);
template std::string encode(const ReplaySummary&);
template std::string encode(const Stock&);
template std::string encode(const Watched&);

}  // namespace gpugate
