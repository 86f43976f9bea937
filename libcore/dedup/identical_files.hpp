#pragma once

#include "dedup/matcher.hpp"
#include "tree/version.hpp"

namespace sf {

/// Visits the files that are not empty and have a twin, group by group. `starts_group` is set for each
/// group's first.
void scan_identical_files(
    const Version& version, const DedupOptions& options, Observer& observer,
    const std::function<void(std::string_view path, uint64_t size, bool starts_group)>& visit);

}  // namespace sf
