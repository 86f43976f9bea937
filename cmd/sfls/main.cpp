#include "cli/common_options.hpp"
#include "read/selection.hpp"
#include "sfls/listing.hpp"
#include "sfls/reports.hpp"
#include "tree/history.hpp"

namespace sf {
namespace {

/// "+1M" for more, "-1M" for less, "1M" for exactly that.
void add_size(EntryFilter& filter, std::string_view condition) {
  const char sign = condition.starts_with('+') || condition.starts_with('-') ? condition[0] : '=';
  const uint64_t size = parse_size(condition.substr(sign == '=' ? 0 : 1), sign == '-' ? 1 : 0);
  if (sign != '-') filter.smallest = std::max(filter.smallest, sign == '+' ? size + 1 : size);
  if (sign != '+') filter.largest = std::min(filter.largest, sign == '-' ? size - 1 : size);
}

class ListTool {
 public:
  Command describe(Console& console) {
    console_ = &console;
    Command command{.name = "sfls",
                    .summary = "List a store, from its bundle alone.",
                    .usage =
                        "BUNDLE [OPTION]... [PATH]...\nBUNDLE --stats | --aggregates | --tags | --history "
                        "[PATH]\nBUNDLE --diff FROM [TO]",
                    .examples =
                        "sfls photos.sf train\n"
                        "sfls photos.sf -R --type f --glob '*.jpg' --size +1M\n"
                        "sfls photos.sf --locate train/1.jpg\n"
                        "sfls photos.sf --diff v1 v2",
                    .run = [this](std::vector<std::string> operands) { run(std::move(operands)); }};
    command.flag("-R,--recursive", "list everything beneath", recursive_);
    command.flag("-l,--long", "show mode, owner, size and time", long_form_);
    command.flag("-d,--directory", "list a directory itself, not what it holds", itself_);
    add_json_option(command, console);
    common_.add_list(command, console);
    command.option({"--type", "LETTERS", "only these types: f, d, l, p, s, c, b",
                    [this](const std::string& text) { filter_.add_types(text); }, Completes::nothing, true});
    command.option({"--glob", "GLOB", "only paths that match",
                    [this](const std::string& text) { filter_.globs.add(text); }, Completes::nothing, true});
    command.option({"--size", "[+-]SIZE", "only larger, smaller, or exactly this",
                    [this](const std::string& text) { add_size(filter_, text); }, Completes::nothing, true});
    command.option({"--newer", "WHEN", "only modified since, as 2d or 2024-05-31",
                    [this](const std::string& text) { filter_.newer = parse_moment(text); }});
    command.option({"--older", "WHEN", "only modified before",
                    [this](const std::string& text) { filter_.older = parse_moment(text); }});
    command.option({"--arrived-before", "WHEN", "only committed before, whatever the mtime",
                    [this](const std::string& text) { arrived_before_ = parse_moment(text); }});
    command.flag("--empty", "only empty files and directories", empty_);
    command.flag("--du", "sum bytes and files by directory", du_);
    command.flag("--tree", "draw the tree", tree_);
    command.flag("--locate", "show where the bytes of files lie", locate_);
    command.flag("--stats", "show totals", stats_);
    command.flag("--aggregates", "show each aggregate and its dead share", aggregates_);
    command.flag("--tags", "show the tags", tags_);
    command.flag("--history", "show the transactions, or the versions of paths", history_);
    command.option({"--diff", "FROM", "show what changed from that version to TO, or to the newest",
                    [this](const std::string& text) { diff_from_ = text; }, Completes::version});
    common_.add_reader(command, console);
    return command;
  }

 private:
  void run(std::vector<std::string> operands) {
    const StoreAddress& address = common_.take_bundle(operands);
    allow_only_one({{"--du", du_},
                    {"--tree", tree_},
                    {"--locate", locate_},
                    {"--stats", stats_},
                    {"--aggregates", aggregates_},
                    {"--tags", tags_},
                    {"--history", history_},
                    {"--diff", diff_from_.has_value()}});
    allow_only_one({{"--json", console_->json}, {"--tree", tree_}});
    allow_only_one({{"--stats, --aggregates or --tags", stats_ || aggregates_ || tags_},
                    {"paths", !operands.empty() || !common_.list_file.empty()}});
    allow_only_one(
        {{"--stats, --aggregates, --tags or --history", stats_ || aggregates_ || tags_ || history_},
         {"filters",
          filter_.detail() != Detail::path || !filter_.globs.empty() || arrived_before_ || empty_}});
    refuse_empty_paths(operands);
    if (diff_from_ && (diff_from_->empty() || operands.size() > 1))
      throw UsageError{"--diff takes one or two versions"};
    Store store{address};
    const Reader version{store, diff_from_ && !operands.empty() ? operands[0] : common_.version};
    if (arrived_before_) filter_.last_arrival = txn_at_time(store, *arrived_before_);
    if (empty_) filter_.empty_in = &version;
    if (stats_) return print_stats(version, *console_);
    if (aggregates_) return print_aggregates(store, *console_);
    if (tags_) return print_tags(store, *console_);
    if (diff_from_)
      return print_difference(
          Version{store, *diff_from_}, version, [&](const Entry& entry) { return filter_.accepts(entry); },
          *console_);
    std::optional<PathList> list = common_.open_list(*console_);
    if (operands.empty() && !list) {
      if (history_) return print_transactions(version, *console_);
      operands.emplace_back(".");
    }
    Listing listing{version, filter_, recursive_, long_form_, *console_};
    for (const std::string& operand : operands) show(version, listing, operand);
    if (!list) return;
    itself_ = true;
    while (const auto path = history_ ? list->next() : std::nullopt) show(version, listing, *path);
    WorkerPool pool{common_.threads};
    visit_selection(version, {{}, &*list}, false, pool,
                    {.found = [&](const Entry& entry) { show(listing, entry); },
                     .missing = [&](const std::string& path,
                                    const std::exception_ptr& error) { console_->failed(path, error); }});
    note_if_cut(list, *console_);
  }

  void show(const Version& version, Listing& listing, const std::string& given) const {
    try {
      if (history_) return print_versions(version, EntryPath::parse(given).str(), *console_);
      show(listing, version.get(given));
    } catch (const PathError& error) {
      console_->skipped(given, error.what());
    }
  }

  void show(Listing& listing, const Entry& entry) const {
    if (du_) return listing.sum_sizes(entry);
    if (tree_) return listing.draw_tree(entry);
    if (locate_) return itself_ && entry.is_directory() ? void() : listing.locate(entry);
    if (itself_ && !entry.path.empty()) return listing.print(entry);
    if (!itself_) listing.list(entry);
  }

  Console* console_ = nullptr;
  CommonOptions common_;
  EntryFilter filter_;
  std::optional<std::string> diff_from_;
  std::optional<Timestamp> arrived_before_;
  bool empty_ = false;
  bool recursive_ = false;
  bool long_form_ = false;
  bool itself_ = false;
  bool du_ = false;
  bool tree_ = false;
  bool locate_ = false;
  bool stats_ = false;
  bool aggregates_ = false;
  bool tags_ = false;
  bool history_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::ListTool>("sfls", argc, argv);
}
