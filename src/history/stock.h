#pragma once

#include "config/config.h"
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

// What `gpugate inventory` shows.
struct Stock {
    int schema = 1;
    std::string node;
    std::string driver;
    std::vector<Gpu> gpus;
    std::vector<Gpu> removed;  // there in an earlier boot
    std::vector<Swap> swaps;
    std::vector<std::string> notes;
    GPUGATE_FIELDS(schema, node, driver, gpus, removed, swaps, notes)
};

// Lists the GPUs without making a context, and notes them in the ledger. Throws Error if the driver does not answer.
Stock take_stock(const Config& config);

std::string format_stock(const Stock& stock);
Table stock_table(const Stock& stock);

}  // namespace gpugate
