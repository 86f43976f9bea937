#pragma once

#include "archive/input.hpp"

namespace sf {

/// If `input` is compressed or encoded, replaces it with its content and returns true.
/// The checksums of that layer are verified by the time the content ends.
bool unwrap_layer(std::unique_ptr<Input>& input);

}  // namespace sf
