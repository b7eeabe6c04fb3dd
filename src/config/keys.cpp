#include "config/check_names.h"
#include "config/key.h"

namespace gpugate {
namespace {

using namespace kind;

Kind<std::string> assignment() {
    return {[](const Value& value) {
                const size_t sign = value.text().find('=');
                if (sign == 0 || sign == std::string::npos || value.text().find_first_of(" \t") < sign)
                    value.reject(fmt::format("'{}' is not NAME=value", printable(value.text(), 40)));
                return value.text();
            },
            text().show};
}

Kind<std::string> xid_code() {
    return {[](const Value& value) {
                const std::string code = lower(trim(value.text()));
                const std::string prefix = code.starts_with('s') ? "s" : "";
                const auto number = to_integer<unsigned>(code.substr(prefix.size()));
                if (!number)
                    value.reject(
                        fmt::format("'{}' is not an Xid such as 79, or an SXid such as S20034", printable(code, 40)));
                return prefix + std::to_string(*number);
            },
            text().show};
}

// Tools print a port's rate in Gb/s, and floors are in GB/s, so a bare number would be misread by someone.
Kind<double> port_rate() {
    return {[](const Value& value) {
                if (value.text().find_first_of("bB") == std::string::npos)
                    value.reject("needs its unit, as in \"400 Gb/s\"");
                return bandwidth().read(value);
            },
            [](const double& rate) { return fmt::format("\"{} Gb/s\"", rate * 8); }};
}

Kind<Bytes> memory_allowance() {
    return {[](const Value& value) {
                if (size().read(value) < MiB) value.reject("must be at least 1MiB; is a unit missing?");
                return size().read(value);
            },
            size().show};
}

// `checks.NAME` is a severity, true or false, or { severity = ...; level = ...; }.
Key check_key(const std::string& check) {
    const auto read_severity = [](const Value& value) {
        const std::string word = lower(value.text());
        if (word == "true" || word == "on" || word == "false")
            return value.boolean() ? Severity::normal : Severity::off;
        return value.as(parse_name<Severity>);
    };
    return {"checks." + check,
            [=](Settings& settings, const Value& value) {
                auto& own = settings.checks[check];
                if (value.shape != Value::Shape::group) {
                    own.severity = read_severity(value);
                    return;
                }
                value.allow_only({"severity", "level"});
                if (const auto* severity = value.find("severity")) own.severity = read_severity(*severity);
                if (const auto* level = value.find("level")) own.level = level->as(parse_name<Level>);
            },
            [=](const Settings& settings) -> std::optional<std::string> {
                const auto found = settings.checks.find(check);
                if (found == settings.checks.end()) return std::nullopt;
                const auto& [severity, level] = found->second;
                return fmt::format("{{ severity = \"{}\"; {}}}", name(severity),
                                   level ? fmt::format("level = \"{}\"; ", name(*level)) : "");
            }};
}

std::vector<Key> make_keys() {
    constexpr int many = 1'000'000'000;
    const auto time_limit = duration(Seconds(0.1));
    std::vector<Key> keys{
        key("level", SETTING(level), one_of<Level>()),
        key("max_level", SETTING(max_level), one_of<Level>()),
        key("on_failure", SETTING(on_failure), one_of<OnFailure>()),
        key("drain", SETTING(drain), boolean()),
        key("on_error", SETTING(on_error), one_of<OnError>()),
        key("timeout", SETTING(timeout), time_limit),
        key("deep_timeout", SETTING(deep_timeout), time_limit),
        key("step_timeout", SETTING(step_timeout), time_limit),
        key("init_timeout", SETTING(init_timeout), time_limit),
        key("recheck_after", SETTING(recheck_after), duration()),
        key("state_dir", SETTING(state_dir), absolute_path()),
        key("off_file", SETTING(off_file), absolute_path()),
        key("slurm_bin_dir", SETTING(slurm_bin_dir), absolute_path()),
        key("environment", SETTING(environment), list_of(assignment())),
        key("shared_gpus", SETTING(shared_gpus), boolean()),
        key("ranks_per_gpu", SETTING(ranks_per_gpu), integer(1, 16)),
        key("drain_limit.nodes", SETTING(drain_limit.nodes), integer(0, many)),
        key("drain_limit.share", SETTING(drain_limit.share), share()),
        key("drain_limit.window", SETTING(drain_limit.window), duration()),
        key("drain_limit.standing_nodes", SETTING(drain_limit.standing_nodes), integer(0, many)),
        key("drain_limit.standing_share", SETTING(drain_limit.standing_share), share()),
        key("drain_limit.job_attempts", SETTING(drain_limit.job_attempts), integer(1, many)),
        key("drain_limit.spread", SETTING(drain_limit.spread), duration()),
        key("expect.gpus", SETTING(expect.gpus), integer(1, 256)),
        key("expect.nvlinks", SETTING(expect.nvlinks), integer(0, 72)),
        key("expect.pcie_width", SETTING(expect.pcie_width), integer(1, 32)),
        key("expect.ib_ports", SETTING(expect.ib_ports), integer(0, 256)),
        key("expect.ib_rate", SETTING(expect.ib_rate), port_rate()),
        key("expect.driver", SETTING(expect.driver), list_of(text())),
        key("expect.vbios", SETTING(expect.vbios), list_of(text())),
        key("pairs", SETTING(pairs), floors(false)),
        key("allreduce", SETTING(allreduce), floors(true)),
        key("ecc.max_corrected_rate", SETTING(max_corrected_rate), number()),
        key("xid.hardware", SETTING(xid.hardware), list_of(xid_code())),
        key("xid.application", SETTING(xid.application), list_of(xid_code())),
        key("xid.ignore", SETTING(xid.ignore), list_of(xid_code())),
        key("nvlink.max_errors", SETTING(max_nvlink_errors), integer(0, many)),
        key("pcie.max_replays", SETTING(max_pcie_replays), integer(0, many)),
        key("processes.allow", SETTING(processes.allow), list_of(text())),
        key("processes.grace", SETTING(processes.grace), duration()),
        key("processes.max_used", SETTING(processes.max_used), memory_allowance()),
        key("fabric.wait", SETTING(fabric_wait), duration()),
        key("infiniband.max_flaps", SETTING(max_ib_flaps), integer(0, many)),
        key("site_checks", SETTING(site_checks), site_checks()),
    };
    for (const auto& more : {deep_keys(), history_keys(), fabric_keys()})
        keys.insert(keys.end(), more.begin(), more.end());
    for (const auto& check : check_names()) keys.push_back(check_key(check));
    return keys;
}

}  // namespace

const std::vector<Key>& all_keys() {
    static const std::vector<Key> keys = make_keys();
    return keys;
}

}  // namespace gpugate
