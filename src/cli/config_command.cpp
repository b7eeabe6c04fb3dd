#include "cli/command.h"
#include "common/json.h"
#include "config/bound_model.h"
#include "run/worker.h"

namespace gpugate {
namespace {

struct Options {
    Environment environment = own_environment();
    std::optional<std::string> model;
    bool json = false;
};

// format_settings writes keys, JSON's own scalars and arrays, `{ key = value; }` and `( group, group )`.
Json settings_as_json(std::string_view text) {
    std::string json = "{";
    for (size_t i = 0; i < text.size(); ++i) {
        const size_t word_end =
            std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-", i), text.size());
        if (text[i] == '"') {
            std::string value;
            for (++i; text[i] != '"'; ++i) {
                if (text.substr(i, 2) == "\\x") {
                    value += static_cast<char>(to_integer<int>(text.substr(i + 2, 2), 16).value_or(0));
                    i += 3;
                } else {
                    value += text[text[i] == '\\' ? ++i : i];
                }
            }
            json += dump(value);
        } else if (word_end > i && text.substr(word_end, 2) == " =") {
            json += fmt::format("{}\"{}\":", trim(json).ends_with('{') ? "" : ",", text.substr(i, word_end - i));
            i = word_end + 1;
        } else if (text[i] != ';') {
            json += text[i] == '(' ? '[' : text[i] == ')' ? ']' : text[i];
        }
    }
    return parse_json(json + "}");
}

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
