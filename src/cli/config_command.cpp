#include "cli/command.h"
#include "common/json.h"
#include "config/bound_model.h"
#include "config/settings_json.h"
#include "run/worker.h"

namespace gpugate {
namespace {

struct Options {
    Environment environment = own_environment();
    std::optional<std::string> model;
    bool json = false;
};

// As a check would find it: from NVML, or else from the kernel module.
std::string find_model(const Config& config, const Environment& ours) {
    std::string model = bound_model(config, ours);
    const Settings settings = config.resolve(ours, model);
    Budget budget(settings.timeout, settings.init_timeout, settings.step_timeout);
    Worker monitor(overlay(ours, settings.environment));
    for (const Gpu& gpu : ask(monitor, ReadInventory{}, budget.startup(), budget).value.gpus)
        if (!gpu.name.empty()) return gpu.name;
    return model;
}

int show(const Config& config, const Options& options) {
    const std::string model = options.model ? *options.model : find_model(config, options.environment);
    const std::string node = node_name(options.environment);
    const Settings settings = config.resolve(options.environment, model);
    const std::string text = format_settings(settings);
    if (options.json) {
        print(dump({{"schema", 1},
                    {"file", config.file().empty() ? Json() : Json(config.file().string())},
                    {"node", node},
                    {"model", model},
                    {"profile", settings.profile ? Json(*settings.profile + 1) : Json()},
                    {"settings", settings_as_json(text)}}) +
              "\n");
        return 0;
    }
    print(fmt::format("# file: {}\n# node: {}\n# GPU model: {}\n# profile: {}\n{}",
                      config.file().empty() ? "none, so these are the defaults" : printable(config.file().string()),
                      printable(node), model.empty() ? "unknown" : printable(model),
                      settings.profile
                          ? fmt::format("{}, for {}", *settings.profile + 1, config.describe_profile(*settings.profile))
                          : "none matches",
                      text));
    return 0;
}

}  // namespace

void define_config(Command& command) {
    const auto options = std::make_shared<Options>();
    command.describe("Validate the config, and print the settings in force");
    command.option("--node", "NAME", "As on this node",
                   [=](const std::string& text) { options->environment["SLURMD_NODENAME"] = text; });
    command.option("--partition", "NAME", "As for a job in this partition",
                   [=](const std::string& text) { options->environment["SLURM_JOB_PARTITION"] = text; });
    command.option("--model", "NAME", "As with this GPU model",
                   [=](const std::string& text) { options->model = text; });
    command.flag("--json", options->json, "Print one JSON object");
    command.run([options](const Config& config) { return show(config, *options); });
}

}  // namespace gpugate
