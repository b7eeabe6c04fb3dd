// The baseline for what the plugin costs a job: the same hooks, doing nothing, and no library but libc.
// With a word after it in plugstack.conf, it also offers an option of that name, and accepts any text for it.
#include <sys/types.h>

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {
#include <slurm/spank.h>
extern const char plugin_name[], plugin_type[];
extern const unsigned int plugin_version, spank_plugin_version;
SPANK_PLUGIN(gpugate, 1)
}

int slurm_spank_init(spank_t spank, int count, char** arguments) {
    if (count == 0) return 0;
    spank_option option{.name = arguments[0], .arginfo = arguments[0], .usage = arguments[0], .has_arg = 1};
    return spank_option_register(spank, &option) == ESPANK_SUCCESS ? 0 : -1;
}

int slurm_spank_job_prolog(spank_t /*spank*/, int /*count*/, char** /*arguments*/) { return 0; }
int slurm_spank_task_init_privileged(spank_t /*spank*/, int /*count*/, char** /*arguments*/) { return 0; }
int slurm_spank_job_epilog(spank_t /*spank*/, int /*count*/, char** /*arguments*/) { return 0; }
#pragma GCC visibility pop
