#include <algorithm>
#include <cmath>
#include <map>

#include "checks/checks.h"
#include "checks/load_judge.h"
#include "checks/workout.h"
#include "report/wording.h"

namespace gpugate {
namespace {

// A GPU is still cool in its first seconds, so a second measurement cannot be much shorter than this.
constexpr Seconds longest_repeat{5};

// Keeps some GPUs multiplying side by side, one precision after another, and watches them meanwhile.
class Load {
  public:
    Load(Session& session, const std::vector<int>& ranks) : session_(session), ranks_(ranks) {
        for (const int rank : ranks) gpus_[rank].record.before = counters_of(rank);
    }

    void run(Precision precision, Seconds time) {
        std::vector<int> busy;
        ask(sound(ranks_), PrepareGemms{precision, session_.seed}, session_.budget.startup(),
            [&](int rank, const GemmSupport& support) {
                if (support.supported) busy.push_back(rank);
            });
        std::map<int, GemmReading> totals;
        const auto slices = static_cast<long>(std::ceil(time / load_sample_interval));
        const Instant deadline = now() + time;
        // Where one multiplication outlasts a slice, the clock ends the load before the count does.
        for (long slice = 0; slice < slices && !busy.empty() && (slice == 0 || now() < deadline); ++slice) {
            if (session_.order.on_progress)
                session_.order.on_progress(fmt::format("compute in {}, {}%", name(precision), 100 * slice / slices));
            run_slice(busy, precision, totals);
            busy = sound(busy);
        }
        const auto& floors = session_.settings.deep.compute.min_tflops;
        for (const int rank : busy) {
            Figure figure{.label = std::string(name(precision)),
                          .value = totals[rank].operations / totals[rank].time.count() / 1e12};
            if (floors.contains(figure.label)) figure.floor = floors.at(figure.label);
            gpus_[rank].workout.figures.push_back(figure);
        }
    }

    std::vector<Workout> end() {
        std::vector<int> alive = ranks_;
        std::erase_if(alive, [&](int rank) { return gpus_[rank].workout.failure.has_value(); });
        session_.crew->ask_each(alive, PrepareGemms{}, session_.budget.step());

        std::vector<Workout> workouts;
        for (const int rank : ranks_) {
            auto& [workout, record] = gpus_[rank];
            record.after = counters_of(rank);
            if (!workout.finding) workout.finding = judge_load(record, expectations_of(rank));
            workout.remark = describe_load(record);
            workout.took = now() - start_;
            workouts.push_back(workout);
        }
        return workouts;
    }

  private:
    struct Watched {
        Workout workout;
        LoadRecord record;
    };

    void run_slice(const std::vector<int>& busy, Precision precision, std::map<int, GemmReading>& totals) {
        ask(busy, StartGemms{load_sample_interval}, session_.budget.step(), [&](int rank, Done) {
            gpus_[rank].record.samples.push_back(session_.read(SampleLoad{index_of(rank)}).value_or(LoadSample{}));
        });
        ask(sound(busy), FinishGemms{}, session_.budget.step(), [&](int rank, const GemmReading& reading) {
            totals[rank].operations += reading.operations;
            totals[rank].time += reading.time;
            const auto [wrong, first, bits] = reading.mismatches;
            if (wrong == 0) return;
            gpus_[rank].workout.finding = fail(remedy::replace, "{} in {}, first at element {}, bits {:#x}",
                                               counted(wrong, "wrong result"), name(precision), first, bits);
        });
    }

    template <class Request, class Take>
    void ask(const std::vector<int>& ranks, const Request& request, Patience patience, const Take& take) {
        const auto outcomes = session_.crew->ask_each(ranks, request, patience);
        for (size_t i = 0; i < ranks.size(); ++i) {
            gpus_[ranks[i]].workout.failure = outcomes[i].failure;
            if (!outcomes[i].failure) take(ranks[i], outcomes[i].value);
        }
    }

    std::vector<int> sound(std::vector<int> ranks) {
        std::erase_if(ranks, [&](int rank) { return gpus_[rank].workout.has_failed(); });
        return ranks;
    }

    int index_of(int rank) const { return session_.crew->seat(rank).gpu; }
    Counters counters_of(int rank) { return session_.read(ReadErrors{index_of(rank)}).value_or(Health{}).counters; }

    LoadExpectations expectations_of(int rank) const {
        // A GPU with a chip-to-chip link to its CPU hardly uses PCIe.
        return {.pcie_generation = session_.settings.deep.pcie_generation,
                .clocks = !session_.is_off("clocks"),
                .ecc = !session_.is_off("ecc"),
                .pcie = !session_.is_off("pcie") && !session_.gpu(index_of(rank)).usage.memory_is_numa_node};
    }

    Session& session_;
    std::vector<int> ranks_;
    std::map<int, Watched> gpus_;
    Instant start_ = now();
};

}  // namespace

std::vector<Result> check_compute(Session& session) {
    const std::vector<std::string> precisions = all_names<Precision>();
    const Seconds wanted = session.settings.deep.compute.time;
    // The checks that follow need time too.
    const Seconds left = session.budget.left();
    const Seconds time = std::min(wanted, left - std::min(left / 2, Seconds(120)));
    const Seconds each = std::max(time / precisions.size(), load_sample_interval);

    // Healthy GPUs of one node differ by a tenth, since each meets its power limit at another clock.
    const Discipline discipline{
        .unit = "TFLOP/s", .remedy = "check its cooling, power limit and clocks", .least_share_of_siblings = 0.8};
    std::vector<Result> results = work_out_each(session, discipline, [&](const auto& ranks, const auto& again) {
        Load load(session, ranks);
        for (const auto& precision : again.empty() ? precisions : again)
            load.run(parse_name<Precision>(precision), again.empty() ? each : std::min(each, longest_repeat));
        return load.end();
    });
    if (time < wanted && !session.budget.exhausted())
        results.push_back(warn(session.level == Level::deep ? "raise deep_timeout" : "raise the timeout",
                               "the load lasted {} s, not the {} s of compute.time", format_figure(time.count()),
                               format_figure(wanted.count())));
    return results;
}

}  // namespace gpugate
