#pragma once

#include "cli/console.hpp"
#include "read/reader.hpp"
#include "tree/filter.hpp"
#include "tree/version.hpp"

// What sfls says about a store as a whole, and about its versions.
namespace sf {

void print_stats(const Version& version, Console& console);
void print_aggregates(Store& store, Console& console);
void print_tags(Store& store, Console& console);
void print_transactions(const Version& version, Console& console);
/// Throws PathError if no kept version has the path.
void print_changes(const Version& version, const std::string& path, bool long_form, Console& console);
/// Only for the entries that `filter` accepts in either version.
void print_difference(const Version& before, const Reader& after, const EntryFilter& filter,
                      bool content_only, Console& console);

}  // namespace sf
