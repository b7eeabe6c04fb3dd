#include "ledger/ledger.h"

#include <algorithm>

namespace gpugate {
namespace {

constexpr int schema_version = 1;
constexpr const char* schema = R"(
    CREATE TABLE runs (
        run INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time REAL NOT NULL, node TEXT NOT NULL, hook TEXT NOT NULL,
        job TEXT, level TEXT NOT NULL, verdict TEXT NOT NULL, reason TEXT NOT NULL, report TEXT NOT NULL);
    CREATE TABLE run_gpus (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, gpu INTEGER NOT NULL, uuid TEXT NOT NULL, serial TEXT,
        culprit INTEGER NOT NULL, PRIMARY KEY (run, gpu)) WITHOUT ROWID;
    CREATE INDEX runs_by_job ON runs (job);
    CREATE INDEX run_gpus_by_serial ON run_gpus (serial, run);
    PRAGMA user_version = 1;)";

Path prepared(const Path& state_dir) {
    make_folder(state_dir);
    return state_dir / "ledger.db";
}

}  // namespace

Ledger::Ledger(const Path& state_dir) : database_(prepared(state_dir), true, Seconds(2)) {
    database_.execute("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE");
    std::int64_t version = 0;
    if (auto query = database_.prepare("PRAGMA user_version"); query.step()) version = query.integer(0);
    if (version > schema_version) throw Error("its schema {} is newer than this gpugate's {}", version, schema_version);
    if (version == 0) database_.execute(schema);
    database_.execute("COMMIT");
}

void Ledger::add(const Report& report) {
    database_.execute("BEGIN IMMEDIATE");
    database_
        .prepare(
            "INSERT INTO runs (id, time, node, hook, job, level, verdict, reason, report) VALUES (?, ?, ?, ?, ?, ?, ?, "
            "?, ?)")
        .with(report.id, report.time, report.node, name(report.hook),
              report.job ? std::optional(report.job->id) : std::nullopt, name(report.level), name(report.verdict),
              report.reason, encode(report))
        .step();
    const std::int64_t run = database_.last_row();
    auto insert = database_.prepare("INSERT INTO run_gpus VALUES (?, ?, ?, ?, ?)");
    for (const auto* gpus : {&report.gpus, &report.other_gpus})
        for (const Gpu& gpu : *gpus)
            if (const bool culprit = std::ranges::count(report.culprits, gpu.index) > 0;
                culprit || gpus == &report.gpus)
                insert.with(run, gpu.index, gpu.uuid, gpu.serial, culprit ? 1 : 0).step();
    database_.execute("COMMIT");
}

}  // namespace gpugate
