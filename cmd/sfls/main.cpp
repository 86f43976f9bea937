#include "cli/common_options.hpp"
#include "cli/filter_options.hpp"
#include "read/selection.hpp"
#include "sfls/listing.hpp"
#include "sfls/reports.hpp"
#include "tree/history.hpp"

namespace sf {
namespace {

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
    command.flag("-R,--recursive", "list everything beneath", style_.recursive);
    command.flag("-l,--long", "show mode, owner, size and time", style_.long_form);
    command.flag("-d,--directory", "list a directory itself, not what it holds", itself_);
    add_json_option(command, console);
    common_.add_list(command, console);

    command.flag("--human", "show sizes in KiB, MiB and so on", style_.human);
    command.option({"--sort", "size|time", "the largest, or the newest, first",
                    [this](const std::string& key) {
                      style_.order = key == "size" ? ListingStyle::Order::size : ListingStyle::Order::time;
                    },
                    Completes::choice});
    filters_.add_to(command);
    command.flag("--du", "sum bytes and files by directory", du_);
    command.option({"--depth", "N", "with --du, show directories down to this depth",
                    [this](const std::string& text) { style_.depth = parse_count(text, 0, UINT32_MAX); }});
    command.flag("--tree", "draw the tree", tree_);
    command.flag("--locate", "show where the bytes of files lie", locate_);
    command.flag("--stats", "show totals", stats_);
    command.flag("--aggregates", "show each aggregate and its dead share", aggregates_);
    command.flag("--tags", "show the tags", tags_);
    command.flag("--history", "show the transactions, or the versions of paths", history_);
    command.option({"--diff", "FROM", "show what changed from that version to TO, or to the newest",
                    [this](const std::string& text) { diff_from_ = text; }, Completes::version});
    command.flag("--content", "with --diff, leave out what differs only in attributes", content_only_);
    common_.add_reader(command, console);
    command.seldom =
        concat(FilterOptions::seldom,
               " --directory --depth --tree --locate --aggregates --content --files-from --data");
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
         {"filters", filters_.are_given()}});
    allow_only_one({{"--diff", diff_from_.has_value()}, {"-T", !common_.list_file.empty()}});
    if (style_.depth && !du_) throw UsageError{"--depth needs --du"};
    if (content_only_ && !diff_from_) throw UsageError{"--content needs --diff"};
    allow_only_one({{"--sort", style_.order != ListingStyle::Order::path},
                    {"a report other than --du",
                     tree_ || locate_ || stats_ || aggregates_ || tags_ || history_ || diff_from_}});
    if (du_ && style_.order == ListingStyle::Order::time) throw UsageError{"--du can be sorted only by size"};
    refuse_empty_paths(operands);
    if (diff_from_ && (diff_from_->empty() || operands.size() > 1))
      throw UsageError{"--diff takes one or two versions"};
    Store store{address};
    const Reader version{store, diff_from_ && !operands.empty() ? operands[0] : common_.version};
    const EntryFilter& filter = filters_.for_version(version);
    if (stats_) return print_stats(version, *console_);
    if (aggregates_) return print_aggregates(store, *console_);
    if (tags_) return print_tags(store, *console_);
    if (diff_from_)
      return print_difference(Version{store, *diff_from_}, version, filter, content_only_, *console_);
    std::optional<PathList> list = common_.open_list(*console_);
    if (operands.empty() && !list) {
      if (history_) return print_transactions(version, *console_);
      operands.emplace_back(".");
    }
    Listing listing{version, filter, style_, *console_};
    for (const std::string& operand : operands) show(version, listing, operand);
    if (!list) return listing.finish();
    itself_ = true;
    while (const auto path = history_ ? list->next() : std::nullopt) show(version, listing, *path);
    WorkerPool pool{common_.threads};
    visit_selection(version, {{}, &*list}, false, pool,
                    {.found = [&](const Entry& entry) { show(listing, entry); },
                     .missing = [&](const std::string& path,
                                    const std::exception_ptr& error) { console_->failed(path, error); }});
    listing.finish();
    note_if_cut(list, *console_);
  }

  void show(const Version& version, Listing& listing, const std::string& given) const {
    try {
      if (history_) return print_changes(version, EntryPath::parse(given).str(), style_.long_form, *console_);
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
  FilterOptions filters_;
  ListingStyle style_;
  std::optional<std::string> diff_from_;
  bool content_only_ = false;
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
