#include "check/against.hpp"
#include "check/check.hpp"
#include "cli/common_options.hpp"

namespace sf {
namespace {

/// Also prints damage as JSON, for scripts that fetch the named files again.
class DamageLister final : public Observer {
 public:
  explicit DamageLister(Console& console) : console_{console} {}

  void damaged(std::string_view path, std::string_view cause) override {
    console_.damaged(path, cause);
    if (!console_.json) return;
    console_.object(
        [&](JsonWriter& json) { (path.empty() ? json : json.text("path", path)).text("damage", cause); });
  }
  void skipped(std::string_view path, std::string_view cause) override {
    console_.skipped(path, cause);
    if (console_.json)
      console_.object([&](JsonWriter& json) { json.text("path", path).text("difference", cause); });
  }
  void note(std::string_view text) override { console_.note(text); }
  void advance(uint64_t files, uint64_t bytes) override { console_.advance(files, bytes); }

 private:
  Console& console_;
};

class CheckTool {
 public:
  Command describe(Console& console) {
    Command command{
        .name = "sfcheck",
        .summary = "Verify a store, and name its damaged files.",
        .usage =
            "BUNDLE [--quick] [--repair [--from COPY]]\nBUNDLE --against DIR [--prefix PATH]\nBUNDLE "
            "--rebuild",
        .examples =
            "sfcheck photos.sf\n"
            "sfcheck photos.sf --against photos && rm -rf photos\n"
            "sfcheck photos.sf --repair; sfpack photos.sf photos/\n"
            "sfcheck photos.sf --rebuild",
        .most_operands = 1,
        .run = [this, &console](std::vector<std::string> operands) { run(std::move(operands), console); }};
    command.text("--against", "DIR", "succeed only if all of DIR is in the store, and reads back equal",
                 against_.directory);
    command.option({"--prefix", "PATH", "where DIR's entries are in the store",
                    [this](const std::string& path) { against_.prefix = EntryPath::parse(path); },
                    Completes::entry});
    command.flag("--content", "with --against, ignore modes, owners, times and xattrs",
                 against_.content_only);
    common_.add_version(command, "with --against, take this version");
    command.flag("--quick", "check the bundle and that all data is there, without reading it",
                 request_.quick);
    command.flag("--repair", "mend what can be, and let packing again heal damaged files", request_.repair);
    command.text("--from", "COPY", "let --repair take what is damaged from this copy of the store",
                 request_.copy);
    command.flag("--force", "let --repair replace a log that may be an older copy", request_.force);
    command.flag("--rebuild", "make the bundle anew from the data location alone", rebuild_);
    add_report_options(command, console);
    common_.add_writer(command, console);
    return command;
  }

 private:
  void run(std::vector<std::string> operands, Console& console) {
    const StoreAddress& address = common_.take_bundle(operands);
    allow_only_one({{"--rebuild", rebuild_},
                    {"--quick or --repair", request_.quick || request_.repair},
                    {"--against", !against_.directory.empty()}});
    if (against_.directory.empty() && (against_.prefix || against_.content_only || !common_.version.empty()))
      throw UsageError{"--prefix, --content and --at need --against"};
    if (!request_.copy.empty() && !request_.repair) throw UsageError{"--from needs --repair"};
    if (!against_.directory.empty()) return compare(address, console);
    if (rebuild_) {
      const TxnId head = rebuild_bundle(address, console);
      if (console.json) return console.object([&](JsonWriter& json) { json.number("txn", head); });
      if (!console.quiet) console.out().print("rebuilt the bundle up to transaction ", head, '\n');
      return;
    }
    common_.address.accepts_damaged_log = true;
    console.unit = "chunk";
    request_.threads = common_.threads;
    DamageLister lister{console};
    print(check(address, request_, lister), console);
  }

  void compare(const StoreAddress& address, Console& console) {
    against_.version = common_.version;
    against_.threads = common_.threads;
    Store store{address};
    DamageLister lister{console};
    const AgainstReport report = check_against(store, against_, lister);
    if (console.json) {
      return console.object([&](JsonWriter& json) {
        json.number("txn", report.txn)
            .text("prefix", report.prefix)
            .number("entries", report.entries)
            .number("bytes", report.bytes);
        json.number("missing", report.missing)
            .number("different", report.different)
            .number("damaged", report.damaged);
      });
    }
    if (report.missing > 0 && report.missing == report.entries && !against_.prefix)
      console.note("if the directory was packed under another path, give that with --prefix");
    if (console.quiet) return;
    console.out().print(
        "compared ", report.entries, report.entries == 1 ? " entry (" : " entries (",
        human_size(report.bytes), ") with ",
        report.prefix.empty() ? "" : concat(console.shown(report.prefix), " in "), "the store: ",
        console.status() == ExitStatus::ok ? "all equal"
                                           : concat(report.missing, " missing, ", report.different,
                                                    " different, ", report.damaged, " damaged"),
        '\n');
  }

  void print(const CheckReport& report, Console& console) const {
    if (console.json) {
      return console.object([&](JsonWriter& json) {
        json.number("txn", report.txn)
            .number("aggregates", report.aggregates)
            .number("chunks", report.chunks)
            .number("bytes", report.bytes);
        json.number("damaged_chunks", report.damaged_chunks).number("damaged_files", report.damaged_files);
        json.number("other_faults", report.other_faults).number("repairs", report.repairs);
      });
    }
    if (console.quiet) return;
    const bool is_sound = report.damaged_files + report.other_faults == 0;
    console.out().print(request_.quick ? "found " : "read ", counted(report.chunks, "chunk"), " (",
                        human_size(report.bytes), ") in ", counted(report.aggregates, "aggregate"), ": ",
                        is_sound ? "ok"
                                 : concat(counted(report.damaged_files, "damaged file"), ", ",
                                          counted(report.other_faults, "other fault")),
                        '\n');
    if (!is_sound && !request_.repair)
      console.out().print(
          "run sfcheck --repair --from a copy; or sfcheck --repair, and then pack the damaged files again\n");
  }

  CommonOptions common_;
  CheckRequest request_;
  AgainstRequest against_;
  bool rebuild_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::CheckTool>("sfcheck", argc, argv);
}
