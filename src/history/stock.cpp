#include "history/stock.h"

#include <algorithm>

#include "history/dates.h"
#include "ledger/store.h"
#include "run/selection.h"
#include "run/survey.h"

namespace gpugate {
namespace {

std::vector<Swap> note_swaps(Ledger& ledger, const Stock& stock) {
    const Report sighting{.node = stock.node, .gpus = stock.gpus, .time = unix_time()};
    ledger.note_fittings(sighting);
    std::vector<Swap> swaps;
    for (const Gpu& gpu : stock.gpus)
        if (const auto known = ledger.fittings(gpu.pci_bus_id); known.size() > 1)
            swaps.push_back({gpu.index, gpu.pci_bus_id, known[0].gpu, known[1].gpu, known[0].since});
    return swaps;
}

NodeReadings take_readings(Session& session) {
    read_health(session);
    NodeReadings readings{.confined = session.confined};
    for (const NodeGpu& gpu : session.gpus)
        readings.gpus.push_back(
            {gpu.id.index, gpu.id.lost ? std::nullopt : session.read(ReadUsage{gpu.id.index}), gpu.health});
    for (const RdmaPort& port : session.ports)
        readings.ports.push_back({port.name, port.layer, port.active, port.rate, port.times_down});
    if (!session.obstacles.empty()) throw Error("cannot read the GPUs: {}", session.obstacles[0].message);
    return readings;
}

std::string index_of(const Gpu& gpu) { return gpu.index < 0 ? "" : std::to_string(gpu.index); }

}  // namespace

Stock take_stock(const Config& config, bool with_readings) {
    // The list is the node's, whichever GPUs this shell has been given.
    forget_job();
    Session session(config, {.level = Level::passive});
    survey(session, config);
    if (!session.obstacles.empty())
        throw Error("cannot list the GPUs: {}; {}", session.obstacles[0].message, session.obstacles[0].remedy);
    if (!session.monitor) throw Error("cannot list the GPUs: the driver hangs; reboot the node");

    Stock stock{.node = node_name(session.environment), .driver = session.driver, .removed = session.removed};
    if (with_readings) stock.readings = take_readings(session);
    for (const NodeGpu& gpu : session.gpus) stock.gpus.push_back(gpu.id);
    try {
        const auto note = change_ledger(session.settings.state_dir, false,
                                        [&](Ledger& ledger) { stock.swaps = note_swaps(ledger, stock); });
        if (note) stock.notes.push_back(*note);
    } catch (const Error& problem) {
        stock.notes.push_back(fmt::format("a swapped GPU would not be noticed: {}", problem.what()));
    }
    return stock;
}

Table stock_table(const Stock& stock) {
    Table table{{"node", "index", "serial", "uuid", "pci_bus_id", "name", "vbios", "board_part_number", "module_id",
                 "driver", "state", "replaced"}};
    for (const auto* list : {&stock.gpus, &stock.removed})
        for (const Gpu& gpu : *list) {
            const auto swap = std::ranges::find(stock.swaps, gpu.index, &Swap::index);
            table.push_back({stock.node, index_of(gpu), gpu.serial.value_or(""), gpu.uuid, gpu.pci_bus_id, gpu.name,
                             gpu.vbios, gpu.board_part_number.value_or(""),
                             gpu.module_id ? std::to_string(*gpu.module_id) : "", stock.driver,
                             list == &stock.removed ? "removed"
                             : gpu.lost             ? "lost"
                                                    : "present",
                             swap == stock.swaps.end() ? "" : swap->replaced});
        }
    return table;
}

std::string format_stock(const Stock& stock) {
    Table table{{"GPU", "serial", "UUID", "address", "VBIOS", "model"}};
    Table remarks;
    for (const Gpu& gpu : stock.gpus) {
        table.push_back({index_of(gpu), gpu.serial.value_or("-"), gpu.uuid, gpu.pci_bus_id, gpu.vbios, gpu.name});
        if (gpu.lost) remarks.push_back({"Lost: " + gpu.label()});
    }
    for (const Gpu& gpu : stock.removed) remarks.push_back({"Gone since the last boot: " + gpu.label()});
    for (const Swap& swap : stock.swaps)
        remarks.push_back({fmt::format("Swapped: {} replaced {} at {}, first seen {} UTC", swap.serial, swap.replaced,
                                       swap.address, format_date(swap.time))});
    for (const auto& note : stock.notes) remarks.push_back({"Note: " + note});
    return fmt::format("{} on {}, driver {}\n\n{}{}{}", counted(stock.gpus.size(), "GPU"), printable(stock.node),
                       printable(stock.driver), format_table(table), remarks.empty() ? "" : "\n",
                       format_table(remarks));
}

}  // namespace gpugate
