// Makes a model plugin from the components. gpt.cpp is the shortest example.
#pragma once

#include <trainhost/plugin.hpp>

#include "models/spec.hpp"

namespace models {

// Changes the spec that the standard options describe, for example to use a new kind of layer. It
// may read the plugin's own options from the host.
using Customize = void (*)(const th::Host& host, ModelSpec& spec);

// The plugin has the standard options and presets, and after them those in `about`. A library can
// hold only one plugin.
//
// A customized model can start from a Hugging Face model. It cannot be exported as one, and does
// not offer CUDA graphs.
th_plugin model_plugin(Sides sides, th::About about, Customize customize = nullptr);

}  // namespace models
