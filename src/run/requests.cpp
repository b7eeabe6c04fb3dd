#include "run/requests.h"

#include "common/json.h"
#include "gpu/failure.h"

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

template <class Request>
typename Request::Reply decode_reply(std::string_view json) {
    return decode<typename Request::Reply>(json);
}

std::string answer(std::string_view name, std::string_view json, Rank& rank) {
#define GPUGATE_ANSWER(Request) \
    if (name == #Request) return answer_as<Request>(json, rank);
    GPUGATE_REQUESTS(GPUGATE_ANSWER)
    throw Error("unknown request '{}'", printable(name, 40));
}

#define GPUGATE_INSTANTIATE(Request)             \
    template std::string encode(const Request&); \
    template Request::Reply decode_reply<Request>(std::string_view);
GPUGATE_REQUESTS(GPUGATE_INSTANTIATE)
GPUGATE_CODEC(Failure)

}  // namespace gpugate
