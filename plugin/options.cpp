#include "options.h"

#include <unistd.h>

#include "common/error.h"
#include "common/text.h"

namespace gpugate::plugin {

Options parse_options(const std::vector<std::string>& words) {
    Options options;
    options.run_dir = geteuid() == 0 ? "/run/gpugate" : fmt::format("/tmp/gpugate-{}", geteuid());
    for (const auto& word : words) {
        const size_t sign = word.find('=');
        const std::string key = word.substr(0, sign);
        const Path value = sign == std::string::npos ? "" : word.substr(sign + 1);
        if (key != "config" && key != "checker" && key != "run_dir")
            options.mistake =
                fmt::format("plugstack.conf: '{}' is not config=, checker= or run_dir=", printable(word, 80));
        else if (!value.is_absolute())
            options.mistake = fmt::format("plugstack.conf: {}= needs an absolute path", key);
        else if (key == "config")
            options.config = value;
        else
            (key == "checker" ? options.checker : options.run_dir) = value;
    }
    return options;
}

}  // namespace gpugate::plugin
