#include "cli/common_options.hpp"
#include "copy/copy.hpp"

namespace sf {
namespace {

class CopyTool {
 public:
  Command describe(Console& console) {
    Command command{
        .name = "sfcopy",
        .summary = "Copy a store with its history, or bring a copy up to date.",
        .usage = "BUNDLE LOCATION [OPTION]...",
        .examples =
            "sfcopy photos.sf /backup/photos\n"
            "sfcopy photos.sf s3://backups/photos --prune\n"
            "sfcopy https://example.org/photos photos.sf.data",
        .fewest_operands = 2,
        .most_operands = 2,
        .operands = Completes::file,
        .run = [this, &console](std::vector<std::string> operands) { run(std::move(operands), console); }};
    command.flag("--prune", "also delete there what the source has retired", request_.prune);
    command.flag("-n,--dry-run", "print what would be done, and change nothing", request_.dry_run);
    common_.add_sharing(command);
    add_report_options(command, console);
    common_.add_wait(command, console);
    common_.add_store(command);
    return command;
  }

 private:
  void run(std::vector<std::string> operands, Console& console) {
    refuse_empty_paths(operands);
    request_.destination = {.bundle = operands[1],
                            .patience = common_.address.patience,
                            .sharing = std::exchange(common_.address.sharing, std::nullopt)};
    request_.threads = common_.threads;
    console.unit = "aggregate";
    Store source{common_.take_bundle(operands)};
    print(copy_store(source, request_, console), console);
  }

  void print(const CopyReport& report, Console& console) const {
    if (console.json) {
      return console.object([&](JsonWriter& json) {
        json.boolean("dry_run", request_.dry_run)
            .number("txn", report.txn)
            .number("transactions", report.transactions);
        json.number("aggregates", report.aggregates).number("bytes", report.bytes);
        json.number("aggregates_deleted", report.aggregates_deleted)
            .number("bytes_deleted", report.bytes_deleted);
      });
    }
    if (console.quiet) return;
    const bool is_dry = request_.dry_run;
    console.out().print(is_dry ? "would send " : "sent ", counted(report.transactions, "transaction"),
                        " and ", counted(report.aggregates, "aggregate"), " (", human_size(report.bytes),
                        "); the copy ", is_dry ? "would be" : "is", " at transaction ", report.txn, '\n');
    if (request_.prune)
      console.out().print(is_dry ? "would delete " : "deleted ",
                          counted(report.aggregates_deleted, "aggregate"), " (",
                          human_size(report.bytes_deleted), ")\n");
  }

  CommonOptions common_;
  CopyRequest request_;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::CopyTool>("sfcopy", argc, argv);
}
