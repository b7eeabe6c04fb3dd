#include "cli/command.h"
#include "run/selection.h"
#include "watch/watch.h"

namespace gpugate {
namespace {

struct Options {
    WatchOrder order;
    bool json = false;
};

int watch(const Config& config, const Options& options) {
    // A watch checks the node, whichever GPUs the shell that started it has been given.
    forget_job();
    // It runs as root with nobody looking, like the plugin, and so trusts the same files.
    const Watched watched =
        watch_node(config.file().empty() ? config : Config::load(config.file(), true), options.order);
    std::string text = fmt::format("gpugate: {}\n", printable(watched.message));
    if (watched.report)
        for (const auto& note : watched.report->notes) text += fmt::format("gpugate: note: {}\n", printable(note));
    print(options.json ? encode(watched) + "\n" : text);
    return watched.exit_status;
}

}  // namespace

void define_watch(Command& command) {
    const auto options = std::make_shared<Options>();
    WatchOrder& order = options->order;
    command.describe("Check this node between jobs, as Slurm's HealthCheckProgram, and drain or resume it");
    command.option("--level", "LEVEL", "For an idle node; by default the config's watch.level",
                   [&](const std::string& text) { order.level = parse_name<Level>(text); });
    command.option("--time-limit", "TIME", "Call the check off, with no verdict, after this long",
                   [&](const std::string& text) { order.time_limit = parse_duration(text); });
    command.flag("--no-action", order.no_action,
                 "Neither drain nor resume: only report and set the exit status, as for NHC");
    command.flag("--json", options->json, "Print one JSON object");
    command.run([options](const Config& config) { return watch(config, *options); });
}

}  // namespace gpugate
