#include <algorithm>

#include "cli/command.h"
#include "common/say.h"
#include "history/stock.h"

namespace gpugate {
namespace {

struct Options {
    bool csv = false;
    bool json = false;
    bool readings = false;
};

int show_inventory(const Config& config, const Options& options) {
    if (options.csv && options.json) throw Error("choose one of --csv and --json");
    if (options.readings && !options.json) throw Error("--readings needs --json");
    const Stock stock = take_stock(config, options.readings);
    if (options.csv)
        for (const auto& note : stock.notes) say(note);
    print(options.json ? encode(stock) + "\n" : options.csv ? format_csv(stock_table(stock)) : format_stock(stock));
    return std::ranges::any_of(stock.gpus, &Gpu::lost) ? 1 : 0;
}

}  // namespace

void define_inventory(Command& command) {
    const auto options = std::make_shared<Options>();
    command.describe("List the GPUs with serials and firmware, and say which were swapped");
    command.flag("--csv", options->csv, "Print one row for each GPU, after a heading");
    command.flag("--json", options->json, "Print one JSON object");
    command.flag("--readings", options->readings, "With --json: add processes, links, counters and RDMA ports");
    command.run([options](const Config& config) { return show_inventory(config, *options); });
}

}  // namespace gpugate
