#pragma once

#include "config/config.h"
#include "gpu/readings.h"
#include "report/report.h"
#include "report/table.h"

namespace gpugate {

// A GPU that sits where another did.
struct Swap {
    int index = 0;
    std::string address;
    std::string serial;
    std::string replaced;
    double time = 0;  // when the new one was first seen
    GPUGATE_FIELDS(index, address, serial, replaced, time)
};

// What the driver says of one GPU, unjudged. Both are empty for a GPU that is lost.
struct GpuReadings {
    int index = 0;
    std::optional<Usage> usage;
    std::optional<Health> health;
    GPUGATE_FIELDS(index, usage, health)
};

struct PortReadings {
    std::string name;
    std::string layer;
    bool active = false;
    std::optional<double> rate;  // GB/s
    std::optional<std::uint64_t> times_down;
    GPUGATE_FIELDS(name, layer, active, rate, times_down)
};

struct NodeReadings {
    std::vector<GpuReadings> gpus;
    std::vector<PortReadings> ports;
    bool confined = false;  // the node has GPUs that this process may not see
    GPUGATE_FIELDS(gpus, ports, confined)
};

// What `gpugate inventory` shows.
struct Stock {
    int schema = 1;
    std::string node;
    std::string driver;
    std::vector<Gpu> gpus;
    std::vector<Gpu> removed;  // there in an earlier boot
    std::vector<Swap> swaps;
    std::vector<std::string> notes;
    std::optional<NodeReadings> readings;
    GPUGATE_FIELDS(schema, node, driver, gpus, removed, swaps, notes, readings)
};

// Lists the GPUs without making a context, and notes them in the ledger. Throws Error if the driver does not answer.
Stock take_stock(const Config& config, bool with_readings);

std::string format_stock(const Stock& stock);
Table stock_table(const Stock& stock);

}  // namespace gpugate
