#include "config/key.h"

namespace gpugate {
namespace {

using namespace kind;

// The plugin gives a checker only so long to record its verdict: see Settings::longest_check.
Kind<Seconds> report_time() {
    const auto any = duration(Seconds(0.1));
    return {[=](const Value& value) {
                if (any.read(value) > Seconds(10)) value.reject("must be at most 10 seconds: a job is waiting");
                return any.read(value);
            },
            any.show};
}

}  // namespace

std::vector<Key> history_keys() {
    return {
        key("report_command", SETTING(history.report_command), command()),
        key("report_timeout", SETTING(history.report_timeout), report_time()),
        key("prometheus_file", SETTING(history.prometheus_file), absolute_path()),
        key("history.shared_folder", SETTING(history.shared_folder), absolute_path()),
        key("history.keep_runs", SETTING(history.keep_runs), integer(10, 100'000'000)),
        key("history.drift", SETTING(history.drift), share()),
        key("history.flaps", SETTING(history.flaps), integer(0, 1000)),
        key("history.window", SETTING(history.window), duration(Seconds(1))),
        key("auto_resume", SETTING(history.auto_resume), boolean()),
        key("watch.level", SETTING(history.watch_level), one_of<Level>()),
        key("watch.resume_passes", SETTING(history.resume_passes), integer(1, 1000)),
        key("watch.resume_faults", SETTING(history.resume_faults), integer(1, 1000)),
    };
}

}  // namespace gpugate
