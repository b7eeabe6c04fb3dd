#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/identity.h"
#include "slurm/conf_file.h"

namespace gpugate {

// What slurm.conf and gres.conf say of one node's GPUs.
struct Gres {
    struct Device {
        std::string file;
        std::optional<int> link_position;  // where its Links= has -1
    };
    std::vector<Device> devices;
    bool autodetect = false;
    std::optional<size_t> count;
    // Offered as shards or through MPS: these device files, or all if there are none.
    std::optional<std::vector<std::string>> shared;

    // The GPUs in the order of Slurm's list, in which SLURM_JOB_GPUS gives positions. Null where Slurm lists a device
    // that is none of `gpus`.
    std::vector<const Gpu*> order(const std::vector<Gpu>& gpus) const;
    bool shares(const Gpu& gpu) const;
};

// Throws Error.
Gres parse_gres(const std::vector<ConfLine>& slurm_conf, const std::vector<ConfLine>& gres_conf,
                const std::string& node);
Gres read_gres(const Environment& environment);

}  // namespace gpugate
