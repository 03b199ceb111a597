// What a checkpoint records of the things that a run depends on, and the checks of them on resume.
#pragma once

#include "host/task/model_context.hpp"

namespace trainhost {

// By config key, the paths and hashes of the files that training depends on. With `resumed`, it
// refuses any that has other contents than when the run began.
Json checked_inputs(const Experiment& experiment, const ModelContext& context,
                    const Checkpoint* resumed);

// A resume never loads model.init, so it refuses one that names another model than at the start.
void check_same_init(const Experiment& experiment, const Checkpoint& resumed);

// By table, the hash of its plugin's library.
Json library_hashes(const Experiment& experiment);
// The tables whose library is another than when `resumed` was saved.
std::vector<const Section*> rebuilt_plugins(const Experiment& experiment,
                                            const Checkpoint& resumed);

}  // namespace trainhost
