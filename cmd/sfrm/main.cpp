#include "cli/common_options.hpp"
#include "cli/filter_options.hpp"
#include "compact/purge.hpp"
#include "edit/edit.hpp"
#include "tree/version.hpp"

namespace sf {
namespace {

/// A list that is cut off in the middle of a path often ends with the name of a directory above it.
void refuse_stump(Store& store, const std::string& last) {
  try {
    const Version version{store};
    if (!version.has_children(version.get(last).path)) return;
  } catch (const PathError&) {
    return;
  }
  throw Error{"the list ends with the directory ", last,
              " and no newline, so it may be cut short; nothing was done"};
}

class RemoveTool {
 public:
  Command describe(Console& console) {
    Command command{
        .name = "sfrm",
        .summary = "Remove paths from a store. sfcompact frees their space later.",
        .usage = "BUNDLE [OPTION]... PATH...\nBUNDLE [OPTION]... -T FILE",
        .examples =
            "sfrm photos.sf -r train/cats\n"
            "sfrm photos.sf --purge -r private\n"
            "sfrm logs.sf -r . --type f --arrived-before 90d",
        .run = [this, &console](std::vector<std::string> operands) { run(std::move(operands), console); }};
    command.flag("-r,--recursive", "remove directories with all that they hold", request_.recursive);
    command.flag("-d,--dir", "remove directories that are empty", request_.empty_directories);
    command.flag("-f,--force", "pass over paths that are absent, and allow the root", request_.force);
    command.flag("--purge", "take them out of every version, and erase their names and bytes", purges_);
    command.flag("-n,--dry-run", "print what would go, and change nothing", dry_run_);
    filters_.add_to(command);
    command.seldom = FilterOptions::seldom;
    add_json_option(command, console);
    common_.add_list(command, console);
    common_.add_writer(command, console);
    return command;
  }

 private:
  void run(std::vector<std::string> operands, Console& console) {
    const StoreAddress& address = common_.take_bundle(operands);
    if (operands.empty() && common_.list_file.empty())
      throw UsageError{"nothing to remove: give paths or -T"};
    refuse_empty_paths(operands);
    allow_only_one({{"--purge", purges_}, {"filters", filters_.are_given()}});
    Store store{address};
    if (filters_.are_given()) request_.filter = &filters_.for_version(Version{store}.as_far_as_kept());
    for (const std::string& operand : operands) request_.paths.add_record(operand);
    if (const auto last = common_.read_list(console, request_.paths); last && request_.recursive)
      refuse_stump(store, *last);
    const auto print = [&](std::string_view path) {
      if (!console.json) return console.line(console.shown(path));
      console.object([&](JsonWriter& json) { json.text("path", path); });
    };
    if (dry_run_) request_.dry_run = print;
    console.unit = "chunk";
    purges_ ? purge_paths(store, request_, common_.threads, console) : remove_paths(store, request_, console);
  }

  CommonOptions common_;
  FilterOptions filters_;
  RemoveRequest request_;
  bool dry_run_ = false;
  bool purges_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::RemoveTool>("sfrm", argc, argv);
}
