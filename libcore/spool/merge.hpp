#pragma once

#include "pack/chunk_placer.hpp"
namespace sf {
inline void merge_abandoned_spool(Store&, const ContentOptions&, Observer&) {}
}  // namespace sf
