#include "cli/common_options.hpp"
#include "edit/edit.hpp"

namespace sf {
namespace {

class MoveTool {
 public:
  Command describe(Console& console) {
    Command command{
        .name = "sfmv",
        .summary = "Rename paths in a store, without touching their data.",
        .usage = "BUNDLE [OPTION]... SOURCE NEW_NAME\nBUNDLE [OPTION]... SOURCE... DIRECTORY",
        .examples =
            "sfmv photos.sf train/dogs train/canines\n"
            "sfmv photos.sf train/1.jpg train/2.jpg test/",
        .fewest_operands = 3,
        .run = [this, &console](std::vector<std::string> operands) { run(std::move(operands), console); }};
    command.flag("-f,--force", "replace what has the new name", request_.replace);
    common_.add_writer(command, console);
    return command;
  }

 private:
  void run(std::vector<std::string> operands, Console& console) {
    const StoreAddress& address = common_.take_bundle(operands);
    refuse_empty_paths(operands);
    request_.destination = operands.back();
    request_.sources.assign(operands.begin(), operands.end() - 1);
    Store store{address};
    move_paths(store, request_, console);
  }

  CommonOptions common_;
  MoveRequest request_;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::MoveTool>("sfmv", argc, argv);
}
