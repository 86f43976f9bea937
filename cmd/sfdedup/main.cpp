#include "cli/common_options.hpp"
#include "dedup/dedup.hpp"
#include "dedup/identical_files.hpp"

namespace sf {
namespace {

class DedupTool {
 public:
  Command describe(Console& console) {
    Command command{
        .name = "sfdedup",
        .summary = "Find content that a store holds twice, and point it at one copy.",
        .usage = "BUNDLE [OPTION]...\nBUNDLE --list",
        .examples =
            "sfdedup photos.sf && sfcompact photos.sf\n"
            "sfdedup photos.sf --exact --memory 32M --dry-run\n"
            "sfdedup photos.sf --list --json",
        .most_operands = 1,
        .run = [this, &console](std::vector<std::string> operands) { run(std::move(operands), console); }};
    command.flag("--exact", "find every duplicate, by sorting on disk", request_.exact);
    command.flag("-n,--dry-run", "report, and change nothing", request_.dry_run);
    command.flag("--list", "print groups of identical files, and change nothing", list_);
    add_index_options(command, request_.options);
    add_nul_option(command, console);
    add_report_options(command, console);
    common_.add_message(command);
    common_.add_wait(command, console);
    common_.add_reader(command, console);
    return command;
  }

 private:
  void run(std::vector<std::string> operands, Console& console) {
    if (!list_ && !(common_.version.empty() && common_.address.cache.directory.empty()))
      throw UsageError{"--at and --cache need --list"};
    Store store{common_.take_bundle(operands)};
    if (list_) return list(Version{store, common_.version}, console);
    console.unit = "chunk";
    request_.threads = common_.threads;
    const DedupReport report = deduplicate(store, request_, console);
    if (console.json) {
      console.object([&](JsonWriter& json) {
        json.boolean("dry_run", request_.dry_run)
            .boolean("exact", request_.exact)
            .number("chunks", report.chunks);
        json.number("duplicate_chunks", report.duplicate_chunks)
            .number("duplicate_bytes", report.duplicate_bytes);
        add_index_report(json.number("duplicate_stored_bytes", report.duplicate_stored_bytes), report.index);
      });
    } else if (!console.quiet) {
      console.out().print(report.duplicate_chunks, " of ", counted(report.chunks, "chunk"),
                          " are duplicates: ", human_size(report.duplicate_bytes), ", stored as ",
                          human_size(report.duplicate_stored_bytes), '\n', describe_index(report.index),
                          '\n');
      if (report.txn) console.out().print("sfcompact frees that space\n");
    }
  }

  void list(const Version& version, Console& console) const {
    console.share_terminal_with_data();
    uint64_t groups = 0;
    // A group is written as it comes, since it may have millions of members.
    std::string text;
    std::optional<JsonWriter> group;
    const auto end_group = [&] {
      if (group) group->end_array().end_line();
      console.out().write(std::exchange(text, {}));
    };
    scan_identical_files(version, request_.options, console,
                         [&](std::string_view path, uint64_t size, bool starts_group) {
                           if (!console.json) {
                             if (starts_group && groups++ > 0) console.line("");
                             return console.line(console.shown(path));
                           }
                           if (starts_group) {
                             end_group();
                             group.emplace(text).number("size", size).begin_array("files");
                           }
                           group.value().begin_object().text("path", path).end_object();
                           console.out().write(std::string_view{text}.substr(0, text.size() - 1));
                           text.erase(0, text.size() - 1);
                         });
    end_group();
  }

  CommonOptions common_;
  DedupRequest request_;
  bool list_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::DedupTool>("sfdedup", argc, argv);
}
