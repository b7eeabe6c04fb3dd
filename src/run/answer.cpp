// The worker's side of run/requests.h.
#include "common/json.h"
#include "run/requests.h"

namespace gpugate {
namespace {

template <class Request>
std::string answer_as(std::string_view json, Rank& rank) {
    const auto request = decode<Request>(json);
    if constexpr (requires { perform(request); })
        return encode(perform(request));
    else
        return encode(perform(request, rank));
}

}  // namespace

std::string answer(std::string_view name, std::string_view json, Rank& rank) {
#define GPUGATE_ANSWER(Request) \
    if (name == #Request) return answer_as<Request>(json, rank);
    GPUGATE_REQUESTS(GPUGATE_ANSWER)
    throw Error("unknown request '{}'", printable(name, 40));
}

}  // namespace gpugate
