// What a node's metadata says of the Python that made it.
#pragma once

#include "models/exported/archive.hpp"

namespace exported {

// The outermost numbered module that the node is in, such as "layers.3", or "".
std::string layer_of(const Json& node);

// The export keeps only the forward pass of a torch.autograd.Function, whose gradient would then be
// wrong. This refuses a graph with a node that was, or may have been, made within one.
void check_no_custom_backward(const Json& graph);

}  // namespace exported
