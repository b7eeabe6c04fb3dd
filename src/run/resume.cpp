#include "run/resume.h"

#include <algorithm>

#include "checks/xid.h"
#include "slurm/drain.h"

namespace gpugate {

void honour_resume(Session& session) {
    const auto standing = standing_xids(session);
    if (standing.empty()) return;
    try {
        const auto drain = decode<Report>(read_file(drained_file(session.settings)));
        const bool covers_one =
            std::ranges::any_of(standing, [&](const XidTally& tally) { return tally.last <= drain.log_sequence; });
        if (drain.boot_id == session.state.boot_id && covers_one &&
            !Controller(session.settings, session.environment).node(drain.node).out_of_service())
            session.state.cleared_at = drain.log_sequence;
    } catch (const Error&) {
        // With no drain on record, or no answer from the controller, nothing shows that anyone has looked.
        return;
    }
}

}  // namespace gpugate
