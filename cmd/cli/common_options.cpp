#include "cli/common_options.hpp"

#include <unistd.h>

namespace sf {

namespace {

std::string describe_cut(PathList& list) {
  return concat(list.lines().position(), ": the list lacks its last NUL, so it may be cut short");
}

}  // namespace

void CommonOptions::add_store(Command& command) {
  command.text("--data", "LOCATION", "the data location: a directory, s3:// or http(s)://", address.data);
  add_jobs(command);
}

void CommonOptions::add_jobs(Command& command) {
  command.option({"-j,--jobs", "N", "use N threads",
                  [this](const std::string& text) { threads = parse_count(text, 1, 1024); }});
}

void CommonOptions::add_version(Command& command, std::string_view help) {
  command.text("--at", "VERSION", help, version, Completes::version);
}

void CommonOptions::add_reader(Command& command, Console& console) {
  address.patience.observer = &console;
  add_version(command, "read the version of this tag, transaction or time");
  command.text("--cache", "DIR", "keep what is read from a remote location here", address.cache.directory);
  command.option({"--cache-size", "SIZE", "the most that the cache holds (10G)",
                  [this](const std::string& text) { address.cache.size = parse_size(text, MiB); }});
  add_store(command);
}

void CommonOptions::add_wait(Command& command, Console& console) {
  address.patience.observer = &console;
  command.option({"--wait", "SECONDS", "wait at most this long for another writer",
                  [this](const std::string& text) { address.patience.seconds = parse_duration(text); }});
}

void CommonOptions::add_sharing(Command& command) {
  const auto choose = [this](const std::string& name) {
    address.sharing = name == "all" ? Sharing::all : Sharing::group;
  };
  command.option({"--shared", "group|all", "who else may use a new store; by default nobody", choose,
                  Completes::choice});
}

void CommonOptions::check_sharing(const Store& store, Console& console) const {
  if (address.sharing && !store.path().empty() && !store.address().found_store &&
      store.access().sharing() != address.sharing)
    console.note(concat(
        store.path(), ": --shared is for a new store, and this one keeps its modes; chmod -R changes them"));
}

void CommonOptions::add_message(Command& command) {
  command.text("-m,--message", "TEXT", "say in the history what this is for", address.message,
               Completes::nothing);
}

void CommonOptions::add_writer(Command& command, Console& console) {
  add_message(command);
  add_wait(command, console);
  add_store(command);
}

void CommonOptions::add_list(Command& command, Console& console) {
  command.text("-T,--files-from", "FILE", "read paths from FILE; - is standard input", list_file);
  add_nul_option(command, console);
}

const StoreAddress& CommonOptions::take_bundle(std::vector<std::string>& operands) {
  address.bundle = operands.front();
  operands.erase(operands.begin());
  return address;
}

std::optional<PathList> CommonOptions::open_list(const Console& console) const {
  if (list_file.empty()) return std::nullopt;
  return PathList{File::open_input(list_file), console.nul_separated};
}

std::optional<std::string> CommonOptions::read_list(const Console& console, SpillBuffer& paths) const {
  std::optional<PathList> list = open_list(console);
  while (auto path = list ? list->next() : std::nullopt) {
    paths.add_record(*path);
    if (!list->lines().is_unterminated()) continue;
    if (console.nul_separated) throw Error{describe_cut(*list), "; nothing was done"};
    return path;
  }
  return std::nullopt;
}

std::optional<PathList> CommonOptions::open_whole_list(const Console& console) const {
  if (list_file.empty() || !console.nul_separated) return open_list(console);
  SpillBuffer paths;
  read_list(console, paths);
  File copy = File::temporary();
  Output output{File::duplicate(copy.descriptor(), copy.name())};
  for (SpillBuffer::RecordReader reader = paths.records(); const auto path = reader.next();)
    output.print(*path, '\0');
  output.flush();
  ::lseek(copy.descriptor(), 0, SEEK_SET);
  return PathList{std::move(copy), true};
}

void note_if_cut(std::optional<PathList>& list, Console& console) {
  if (list && console.nul_separated && list->lines().is_unterminated()) console.note(describe_cut(*list));
}

void add_nul_option(Command& command, Console& console) {
  command.flag("-0,--null", "lists are NUL-separated and exact", console.nul_separated);
}

void add_json_option(Command& command, Console& console) {
  command.flag("--json", "print JSON Lines", console.json);
}

void add_report_options(Command& command, Console& console) {
  command.flag("-q,--quiet", "print only what went wrong", console.quiet);
  add_json_option(command, console);
}

void add_index_options(Command& command, DedupOptions& options) {
  constexpr uint64_t most = 1 << 20;
  command.option({"--memory", "SIZE", "memory for finding duplicates (256M)",
                  [&](const std::string& text) { options.memory = parse_size(text, 64 * KiB); }});
  command.option({"--sample", "N", "index one fingerprint in N, whatever the memory",
                  [&](const std::string& text) { options.sample = parse_count(text, 1, most); }});
  command.option({"--champions", "K", "load only the K containers with the most hits",
                  [&](const std::string& text) { options.champions = parse_count(text, 1, most); }});
  command.option({"--min-hits", "T", "load only containers with T hits or more (1)",
                  [&](const std::string& text) { options.min_hits = parse_count(text, 1, most); }});
}

void add_index_report(JsonWriter& json, const IndexReport& report) {
  json.number("sample", report.sample)
      .number("index_memory", report.memory)
      .number("containers_loaded", report.containers_loaded);
}

std::string describe_index(const IndexReport& report) {
  return concat("sampling rate 1/", report.sample, ", index memory ", human_size(report.memory), ", ",
                counted(report.containers_loaded, "container"), " loaded");
}

void allow_only_one(std::initializer_list<std::pair<std::string_view, bool>> options) {
  std::string_view first;
  for (const auto& [name, given] : options) {
    if (given && !first.empty()) throw UsageError{first, " cannot be combined with ", name};
    if (given) first = name;
  }
}

void refuse_empty_paths(const std::vector<std::string>& operands) {
  if (std::ranges::contains(operands, "")) throw UsageError{"a path cannot be empty"};
}

}  // namespace sf
