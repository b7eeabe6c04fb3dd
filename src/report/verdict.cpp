#include "report/verdict.h"

#include <algorithm>
#include <set>

#include "report/blame.h"

namespace gpugate {
namespace {

// One thing that is wrong: a result, or all the bad pairs of a check.
struct Charge {
    const Result* result = nullptr;
    std::vector<int> culprits;
    std::string subject;
    std::string extent;
};

std::string labels(const Report& report, const std::vector<int>& gpus) {
    if (gpus.size() > 2) return "GPUs " + join(gpus, ",");
    std::vector<std::string> parts(gpus.size());
    std::ranges::transform(gpus, parts.begin(), [&](int gpu) { return report.label(gpu); });
    return join(parts, " and ");
}

bool involves(const Result& result, int gpu) { return std::ranges::count(result.gpus, gpu) > 0; }

// Hard evidence before a missed speed, and then the slowest.
bool graver(const Result* a, const Result* b) {
    return std::pair(a->soft, a->value.value_or(0)) < std::pair(b->soft, b->value.value_or(0));
}

Charge charge_pairs(const Report& report, const std::string& check) {
    std::vector<const Result*> tested;
    std::vector<const Result*> bad;
    std::vector<PairOutcome> outcomes;
    std::vector<std::string> bad_names;
    for (const Result& result : report.results) {
        if (result.check != check || result.scope != Scope::pair || result.gpus.size() != 2) continue;
        if (result.status == Status::skip || result.status == Status::error) continue;
        tested.push_back(&result);
        outcomes.push_back({result.gpus[0], result.gpus[1], result.status == report.verdict});
        if (!outcomes.back().bad) continue;
        bad.push_back(&result);
        bad_names.push_back(join(result.gpus, "-"));
    }

    const Blame blame = assign_blame(outcomes);
    Charge charge{.culprits = blame.culprits, .subject = labels(report, blame.culprits)};
    if (blame.kind == Blame::Kind::node) charge.extent = fmt::format(" on all {} pairs", bad.size());
    if (blame.kind == Blame::Kind::suspect || (blame.kind == Blame::Kind::gpu && blame.culprits.size() > 1)) {
        charge.extent = bad.size() <= 8 ? " on " + join(bad_names, ",")
                                        : fmt::format(" on {} of {} pairs", bad.size(), tested.size());
        if (blame.kind == Blame::Kind::suspect) charge.subject = "suspect " + charge.subject;
    } else if (blame.kind == Blame::Kind::gpu) {
        std::erase_if(bad, [&](const Result* result) { return !involves(*result, blame.culprits[0]); });
        charge.extent = fmt::format(" with {0} of {0} peers", bad.size());
    }
    charge.result = *std::ranges::min_element(bad, graver);
    return charge;
}

std::vector<Charge> charges_of(const Report& report) {
    std::vector<Charge> charges;
    std::set<std::string> paired;
    for (const Result& result : report.results) {
        if (result.status != report.verdict) continue;
        // An error is the checker's trouble: it may name a GPU, but blames none.
        const bool blames = result.status != Status::error;
        if (result.scope == Scope::pair && result.gpus.size() == 2 && blames) {
            if (paired.insert(result.check).second) charges.push_back(charge_pairs(report, result.check));
        } else if (result.scope == Scope::gpu) {
            charges.push_back({&result, blames ? result.gpus : std::vector<int>{}, labels(report, result.gpus)});
        } else {
            charges.push_back({&result});
        }
    }
    return charges;
}

}  // namespace

std::string make_reason(const std::string& what, const std::string& remedy) {
    const std::string ending = remedy.empty() ? "" : "; " + printable(remedy, longest_reason / 2);
    return printable(std::string(reason_prefix) + what, longest_reason - ending.size()) + ending;
}

std::string plain_reason(const std::string& reason) {
    return reason.starts_with(reason_prefix) ? reason.substr(reason_prefix.size()) : reason;
}

void conclude(Report& report) {
    report.verdict = Status::skip;
    for (const Result& result : report.results) report.verdict = std::max(report.verdict, result.status);
    report.reason = report.check = report.remedy = "";
    report.culprits.clear();
    report.soft = report.verdict == Status::fail;
    report.stops_job = false;
    if (report.verdict == Status::pass) return;
    if (report.verdict == Status::skip) {
        report.verdict = Status::error;
        report.reason =
            make_reason("no check could run" + (report.results.empty() ? "" : ": " + report.results[0].message), "");
        return;
    }

    const std::vector<Charge> charges = charges_of(report);
    std::set<int> culprits;
    for (const Charge& charge : charges) culprits.insert(charge.culprits.begin(), charge.culprits.end());
    report.culprits.assign(culprits.begin(), culprits.end());
    for (const Result& result : report.results) {
        if (result.status != Status::fail) continue;
        report.soft = report.soft && result.soft;
        report.stops_job = report.stops_job || !result.outside_job;
    }

    // The earliest check is the likeliest cause, but what stops the job, and what is certain, come first.
    const Charge& first = *std::ranges::min_element(charges, {}, [&](const Charge& charge) {
        return std::pair(charge.result->outside_job, charge.result->soft && report.verdict == Status::fail);
    });
    const Result& result = *first.result;
    const bool starts_with_figure =
        !result.message.empty() && std::isdigit(static_cast<unsigned char>(result.message[0])) != 0;
    report.check = result.check;
    report.remedy = result.remedy;
    report.reason = make_reason(fmt::format("{}{}{}{} {}{}", first.subject, first.subject.empty() ? "" : " ",
                                            result.check, starts_with_figure ? "" : ":", result.message, first.extent),
                                result.remedy);
}

}  // namespace gpugate
