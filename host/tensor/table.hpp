#pragma once

#include <trainhost/tensor.h>

namespace trainhost {

// The table that the host and all plugins call, for a tool that watches those calls. Change it only
// before the first tensor is made.
th_tensors& changeable_tensor_table();

}  // namespace trainhost
