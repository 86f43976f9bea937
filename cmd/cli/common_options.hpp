#pragma once

#include "cli/command.hpp"
#include "cli/values.hpp"
#include "dedup/options.hpp"
#include "io/line_reader.hpp"
#include "io/spill_buffer.hpp"

namespace sf {

/// The options that several tools share.
struct CommonOptions {
  StoreAddress address;
  std::string version;
  unsigned threads = 0;
  std::string list_file;

  void add_jobs(Command& command);
  /// --data and -j
  void add_store(Command& command);
  /// With those, --at and --cache.
  void add_reader(Command& command, Console& console);
  void add_message(Command& command);
  /// With those of add_store, --wait and -m.
  void add_writer(Command& command, Console& console);
  void add_wait(Command& command, Console& console);
  /// --shared, for a command that may make a store or a bundle.
  void add_sharing(Command& command);
  /// Says so if --shared came too late for this store.
  void check_sharing(const Store& store, Console& console) const;
  void add_version(Command& command, std::string_view help);
  /// -T and -0
  void add_list(Command& command, Console& console);

  /// Takes the bundle from the front of the operands.
  const StoreAddress& take_bundle(std::vector<std::string>& operands);
  /// Nothing without -T.
  std::optional<PathList> open_list(const Console& console) const;
  /// Adds all of the list. A writer does this before its commit, which the list's source must not wait for.
  /// Throws if a NUL-separated list is cut short. Returns the last path of another, if no newline ends it.
  std::optional<std::string> read_list(const Console& console, SpillBuffer& paths) const;
  /// The list for a tool that acts as it reads, and changes files: it is known not to be cut short.
  std::optional<PathList> open_whole_list(const Console& console) const;
};

/// For a tool that only reads: says so if the NUL-separated list that it has read was cut short.
void note_if_cut(std::optional<PathList>& list, Console& console);
void add_nul_option(Command& command, Console& console);
void add_json_option(Command& command, Console& console);
/// -q and --json
void add_report_options(Command& command, Console& console);
void add_index_options(Command& command, DedupOptions& options);
void add_index_report(JsonWriter& json, const IndexReport& report);
std::string describe_index(const IndexReport& report);

/// Throws UsageError if more than one of these options was given.
void allow_only_one(std::initializer_list<std::pair<std::string_view, bool>> options);
/// Throws UsageError if an operand is empty, which must never be taken for the root.
void refuse_empty_paths(const std::vector<std::string>& operands);

}  // namespace sf
