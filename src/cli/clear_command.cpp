#include <algorithm>

#include "checks/xid.h"
#include "cli/command.h"
#include "run/session.h"

namespace gpugate {
namespace {

int clear(const Config& config) {
    const Session session(config, {});
    const LogDigest& log = session.state.log;
    std::string cleared;
    for (const XidTally& tally : standing_xids(session))
        cleared += fmt::format("cleared {}: {}\n", tally.xid.pci_bus_id, tally.xid.describe());

    update_state(session.settings.state_dir, session.state.boot_id, [&](NodeState& state) {
        if (log.cursor > state.log.cursor) state.log = log;
        state.cleared_at = std::max(state.cleared_at, log.cursor);
        // The next check takes the node as it finds it.
        state.gpus.clear();
    });
    print(cleared.empty() ? "no hardware Xid was standing\n" : cleared);
    print("forgot which GPUs and NVLinks this node has had; a fault that is still there will fail the next check\n");
    return 0;
}

}  // namespace

void define_clear(Command& command) {
    command.describe("After a repair, forget this node's logged faults and former GPUs");
    command.run(clear);
}

}  // namespace gpugate
