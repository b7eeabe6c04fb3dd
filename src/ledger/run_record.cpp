#include "ledger/run_record.h"

#include <algorithm>
#include <cmath>

namespace gpugate {
namespace {

double to_six_digits(double value) {
    if (value == 0 || std::abs(value) >= 1e5 || std::abs(value) < 1e-9) return value;
    const double scale = std::pow(10, 5 - std::floor(std::log10(std::abs(value))));
    return std::round(value * scale) / scale;
}

void add_figure(std::vector<Figures>& all, const Result& result, const std::optional<std::string>& variant,
                double value) {
    if (!std::isfinite(value)) return;
    // A transfer's speed depends on its size. The size of a memory sweep differs from run to run.
    const bool sized = result.link || result.check == "host-copy";
    const Figures kind{.check = result.check,
                       .variant = variant,
                       .unit = result.unit,
                       .link = result.link.value_or(""),
                       .size = sized ? result.size : std::nullopt,
                       .team = static_cast<int>(result.gpus.size())};
    const auto found = std::ranges::find_if(all, [&](const Figures& one) {
        return one.check == kind.check && one.variant == kind.variant && one.unit == kind.unit &&
               one.link == kind.link && one.size == kind.size && one.team == kind.team;
    });
    Figures& figures = found == all.end() ? all.emplace_back(kind) : *found;
    figures.gpus.insert(figures.gpus.end(), result.gpus.begin(), result.gpus.end());
    figures.values.push_back(to_six_digits(value));
}

}  // namespace

std::vector<int> Figures::team_of(size_t value) const {
    const auto first = gpus.begin() + static_cast<std::ptrdiff_t>(value) * team;
    return {first, first + team};
}

std::string Figures::metric() const {
    std::string text = variant ? check + " " + *variant : check;
    if (team > 1 && check != "pairs") text += fmt::format(" x{}", team);
    if (!link.empty()) text += " " + link;
    if (size) text += " " + exact_size(*size);
    return text;
}

bool RunRecord::cleared(const std::string& which, const Gpu* gpu) const {
    const auto found = checks.find(which);
    if (found == checks.end() || found->second == Status::skip) return false;
    if (gpu != nullptr && std::ranges::count(gpus, gpu->index, &Gpu::index) == 0) return false;
    // Some pairs can never be tested, such as those with no peer access, so the GPU's other pairs speak for it.
    const auto was_measured = [&](const Figures& one) {
        return gpu != nullptr && one.check == which && std::ranges::count(one.gpus, gpu->index) > 0;
    };
    return std::ranges::none_of(results, [&](const Result& result) {
        if (result.check != which || result.status == Status::warn) return false;
        if (result.status == Status::skip && result.scope == Scope::pair && verdict <= Status::warn &&
            std::ranges::any_of(figures, was_measured))
            return false;
        const bool its_own = gpu != nullptr && std::ranges::count(result.gpus, gpu->index) > 0;
        return its_own || (result.status != Status::skip && (gpu == nullptr || result.scope == Scope::node));
    });
}

RunRecord fold(const Report& report, bool report_only) {
    RunRecord record{report};
    record.report_only = report_only;
    for (const Result& result : report.results) {
        record.checks[result.check] = std::max(record.checks[result.check], result.status);
        for (const auto& [variant, value] : result.variants) add_figure(record.figures, result, variant, value);
        if (result.value && result.variants.empty()) add_figure(record.figures, result, std::nullopt, *result.value);
    }
    std::erase_if(record.results, [&](const Result& result) {
        return result.status == Status::pass || record.checks[result.check] == Status::skip;
    });
    return record;
}

std::string tracking_name(const Report& report, const Gpu& gpu) {
    const auto has_its_serial = [&](const Gpu& other) { return other.serial == gpu.serial; };
    if (gpu.serial && !gpu.serial->empty() &&
        std::ranges::count_if(report.gpus, has_its_serial) + std::ranges::count_if(report.other_gpus, has_its_serial) <=
            1)
        return *gpu.serial;
    return gpu.uuid.empty() ? report.node + "/" + gpu.pci_bus_id : gpu.uuid;
}

std::vector<Offence> offences_of(const Report& report) {
    std::vector<Offence> offences;
    const auto add = [&](const Offence& offence) {
        if (std::ranges::count(offences, offence) == 0) offences.push_back(offence);
    };
    for (const Result& result : report.results) {
        if (result.status != Status::fail || result.check == "processes") continue;
        // A bad GPU fails the whole group's checks too.
        if (report.culprits.empty()) add({result.check});
        if (result.scope == Scope::node) continue;
        for (const int index : result.gpus)
            if (const Gpu* gpu = report.find_gpu(index);
                gpu != nullptr && std::ranges::count(report.culprits, index) > 0)
                add({result.check, gpu});
    }
    return offences;
}

}  // namespace gpugate
