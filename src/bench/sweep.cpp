#include "bench/sweep.h"

#include <cstdio>

#include "cli/command.h"
#include "run/budget.h"

namespace gpugate {

int run_sweep(const BenchOptions& options, const BenchRanks& ranks) {
    const BenchPlan plan = plan_bench(options, ranks.count, ranks.room);
    BenchReport report{
        .collective = options.collective, .ranks = ranks.count, .places = ranks.places, .notes = plan.notes};
    const bool text = !options.json && !options.csv;

    if (text) print(text_heading(report));
    if (options.csv) {
        for (const auto& note : plan.notes) std::fputs((note + "\n").c_str(), stderr);
        print(csv_heading());
    }
    for (const BenchStep& step : plan.steps) {
        report.add(make_row(step, ranks.count, ranks.measure(step)));
        if (text) print(text_row(report.rows.back()));
        if (options.csv) print(csv_row(report, report.rows.back()));
    }
    if (text) print(text_ending(report));
    if (options.json) print(encode(report) + "\n");
    if (options.plot) write_atomically(*options.plot, svg_plot(report));
    return report.wrong == 0 ? 0 : 1;
}

// No working path takes 50 ms over a small call.
Seconds time_for(const BenchStep& step) { return step.calls() * (Seconds(0.05) + time_to_move(step.operation.size)); }

}  // namespace gpugate
