#include "host/command.h"

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "host/capture.h"

namespace gpugate {

std::string CommandResult::describe() const {
    const std::string how = ending ? "ended with " + ending->describe() : "overran its time or output limit";
    const auto lines = split(trim(errors).empty() ? output : errors, "\n");
    return lines.empty() ? how : fmt::format("{}: {}", how, printable(lines.back(), 300));
}

CommandResult run_command(const std::vector<std::string>& argv, const Environment& environment, Seconds limit,
                          std::string_view input, const std::function<bool()>& called_off) {
    constexpr Bytes most_output = 64 * MiB;
    const Capture in(input);
    const Capture out;
    const Capture errors;
    Child child(argv, environment, {in.descriptor(), out.descriptor(), errors.descriptor()});
    const Instant deadline = now() + limit;
    CommandResult result;
    while (!result.ending && now() < deadline && out.size() + errors.size() <= most_output &&
           !(called_off && called_off()))
        result.ending = child.wait(std::min(deadline - now(), Seconds(0.1)));
    child.kill();
    child.wait(Seconds(1));
    result.output = out.tail(most_output);
    result.errors = errors.tail(64 * KiB);
    return result;
}

}  // namespace gpugate
