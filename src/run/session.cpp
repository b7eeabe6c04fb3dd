#include "run/session.h"

#include <algorithm>
#include <random>

#include "config/bound_model.h"
#include "host/procfs.h"
#include "report/remedy.h"
#include "report/wording.h"

namespace gpugate {
namespace {

Settings first_settings(const Config& config, const Environment& environment, Hook hook) {
    Settings settings = config.resolve(environment, bound_model(config, environment));
    // Whoever can write there can have the node drained, and root's files overwritten.
    if (hook != Hook::manual && file_exists(settings.state_dir)) require_trusted(settings.state_dir);
    return settings;
}

Word random_seed() {
    std::random_device source;
    return Word{source()} << 32 | source();
}

}  // namespace

Session::Session(const Config& config, Order its_order)
    : order(std::move(its_order)),
      environment(own_environment()),
      settings(first_settings(config, environment, order.hook)),
      sysroot(sysroot_of(overlay(environment, settings.environment))),
      budget(settings.timeout, settings.init_timeout, settings.step_timeout),
      locks(settings.state_dir),
      seed(random_seed()),
      state(load_state(settings.state_dir, boot_id(sysroot))),
      kernel_log(sysroot),
      news_after(state.log.cursor) {
    environment = overlay(environment, settings.environment);
    budget.called_off = order.called_off;
    reaper.around_killing = [this](bool over) { kernel_log.read_into(state.log, over); };
    kernel_log.read_into(state.log);
}

void Session::apply_settings(const Config& config, const std::string& model) {
    settings = config.resolve(own_environment(), model);
    environment = overlay(own_environment(), settings.environment);
    budget.set_limits(settings.timeout, settings.init_timeout, settings.step_timeout);
}

NodeGpu& Session::gpu(int index) {
    const auto found = std::ranges::find_if(gpus, [&](const NodeGpu& one) { return one.id.index == index; });
    if (found == gpus.end()) throw Error("there is no GPU {}", index);
    return *found;
}

std::vector<NodeGpu*> Session::job_gpus() {
    std::vector<NodeGpu*> chosen;
    for (NodeGpu& one : gpus)
        if (one.target) chosen.push_back(&one);
    return chosen;
}

std::vector<int> Session::first_ranks() const {
    std::vector<int> ranks;
    std::ranges::copy_if(usable, std::back_inserter(ranks), [&](int rank) { return crew->seat(rank).first; });
    return ranks;
}

bool Session::is_off(const std::string& check) const {
    const auto found = settings.checks.find(check);
    return found != settings.checks.end() && found->second.severity == Severity::off;
}

void Session::lose_monitor(const Failure& failure) {
    const bool names_itself =
        failure.fault != Fault::hang && failure.fault != Fault::crash && failure.fault != Fault::slow_start;
    obstacles.push_back(result_of({failure.fault, (names_itself ? "" : "NVML ") + failure.message}, remedy::reboot));
    reaper.kill(std::move(monitor), "");
}

}  // namespace gpugate
