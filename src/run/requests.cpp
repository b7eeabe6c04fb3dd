#include "run/requests.h"

#include "common/json.h"
#include "gpu/failure.h"

namespace gpugate {

template <class Request>
typename Request::Reply decode_reply(std::string_view json) {
    return decode<typename Request::Reply>(json);
}

#define GPUGATE_INSTANTIATE(Request)             \
    template std::string encode(const Request&); \
    template Request::Reply decode_reply<Request>(std::string_view);
GPUGATE_REQUESTS(GPUGATE_INSTANTIATE)
GPUGATE_CODEC(Failure)

}  // namespace gpugate
