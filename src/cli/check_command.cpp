#include <unistd.h>

#include <cstdio>

#include "cli/command.h"
#include "ledger/record.h"
#include "report/text.h"
#include "run/supervisor.h"

namespace gpugate {
namespace {

struct Options {
    Order order;
    bool json = false;
};

std::vector<std::string> read_list(const std::string& text) {
    auto items = split(text, ", ");
    if (items.empty()) throw Error("the list is empty");
    return items;
}

void show_progress(const std::string& check) {
    std::fputs(fmt::format("\r\033[K{}", check.empty() ? "" : "gpugate: checking " + check + "...").c_str(), stderr);
}

int check(const Config& config, Options options) {
    if (isatty(STDERR_FILENO) == 1 && lookup(own_environment(), "TERM") != "dumb")
        options.order.on_progress = show_progress;
    Checked checked = run_check(config, options.order);
    if (options.order.on_progress) show_progress("");
    record(checked, /*asked_for=*/options.order.hook == Hook::prolog && options.order.level);
    print(options.json ? encode(checked.report) + "\n" : format_report(checked.report, use_colour()));
    return checked.report.exit_status();
}

}  // namespace

void define_check(Command& command) {
    const auto options = std::make_shared<Options>();
    Order& order = options->order;
    command.describe("Test GPUs, and say which part is at fault");
    command.option("--level", "LEVEL", join(all_names<Level>()) + "; by default the config's",
                   [&](const std::string& text) { order.level = parse_name<Level>(text); });
    command.option("--gpus", "LIST", "NVML indices or UUIDs; by default the job's, or all",
                   [&](const std::string& text) { order.gpus = read_list(text); });
    command.option("--only", "LIST", "Run only these checks",
                   [&](const std::string& text) { order.only = read_list(lower(text)); });
    command.option("--ranks-per-gpu", "N", "Run N NCCL ranks on each GPU, over sockets",
                   [&](const std::string& text) { order.ranks_per_gpu = parse_count(text, 1, 16); });
    command.option("--hook", "HOOK", "prolog or epilog: choose level and GPUs as the plugin needs",
                   [&](const std::string& text) {
                       order.hook = from_name<Hook>(text).value_or(Hook::manual);
                       if (order.hook != Hook::prolog && order.hook != Hook::epilog)
                           throw Error("'{}' is not prolog or epilog", text);
                   });
    command.flag("--json", options->json, "Print one JSON object");
    command.run([options](const Config& config) { return check(config, *options); });
}

}  // namespace gpugate
