#include <syslog.h>
#include <unistd.h>

#include "cli/common_options.hpp"
#include "mount/mount.hpp"
#include "sfmount/background.hpp"

namespace sf {
namespace {

void make_absolute(std::string& path) {
  if (!path.empty() && !is_url(path)) path = resolved_path(path);
}

class MountTool {
 public:
  Command describe(Console& console) {
    Command command{
        .name = "sfmount",
        .summary = "Show a store as a directory tree.",
        .usage = "BUNDLE DIR [OPTION]...",
        .examples =
            "sfmount photos.sf /mnt/photos\n"
            "sfmount photos.sf /mnt/photos --writable\n"
            "mount -t fuse.sfmount photos.sf /mnt/photos -o ro,allow_other,at=v1\n"
            "fusermount3 -u /mnt/photos && sfpack photos.sf --pending",
        .fewest_operands = 2,
        .most_operands = 2,
        .operands = Completes::file,
        .run = [this, &console](std::vector<std::string> operands) { run(std::move(operands), console); }};
    command.flag("-w,--writable", "take changes, and merge them into the store", request_.writable);
    command.option(
        {"--merge-interval", "DURATION", "merge pending changes this often (10s)",
         [this](const std::string& text) { request_.merge_seconds = std::max(parse_duration(text), 0.01); }});
    command.flag("-f,--foreground", "stay in the foreground, and log to standard error", foreground_);
    command.text("--log", "FILE", "append messages to FILE, not to the system log", log_file_);
    command.flag("--allow-other", "let other users in, as far as the modes allow", request_.allow_other);
    common_.add_message(command);
    common_.add_wait(command, console);
    common_.add_reader(command, console);
    command.option(
        {"-o,--options", "LIST", "options as mount and fstab give them: ro,allow_other,at=v1",
         [this, others = command.options](const std::string& list) { take_mount_options(list, others); },
         Completes::nothing, true});
    return command;
  }

 private:
  void take_mount_options(std::string_view list, std::vector<Option> options) {
    // These are for mount itself, or ask for what is always or never so here.
    constexpr std::string_view ignored =
        " defaults auto noauto nofail user users nouser owner group _netdev comment async exec dev nodev "
        "suid nosuid atime noatime relatime nodiratime default_permissions ";
    const Command command{.options = std::move(options)};
    while (!list.empty()) {
      std::string_view value = take_until(list, ',');
      std::string name{take_until(value, '=')};
      if (name.empty() || name.starts_with("x-") || ignored.contains(concat(' ', name, ' '))) continue;
      std::ranges::replace(name, '_', '-');
      const Option* option = command.option_named("--" + name);
      if (name == "ro" || name == "rw") {
        asks_for_rw_ = name == "rw";
      } else if (name == "noexec") {
        request_.no_exec = true;
      } else if (option != nullptr && option->value.empty() == value.empty()) {
        option->take(std::string{value});
      } else {
        throw UsageError{'"' + name, option == nullptr ? "\" is no option of sfmount"
                                     : value.empty()   ? "\" needs a value"
                                                       : "\" takes no value"};
      }
    }
  }

  void run(std::vector<std::string> operands, Console& console) {
    // mount says rw unless it is told otherwise, also for a version that cannot be changed.
    if (asks_for_rw_) request_.writable = *asks_for_rw_ && (request_.writable || common_.version.empty());
    allow_only_one({{"--writable", request_.writable}, {"--at", !common_.version.empty()}});

    refuse_empty_paths(operands);
    StoreAddress address = common_.take_bundle(operands);
    request_.mount_point = operands[0];
    for (std::string* path :
         {&address.bundle, &address.data, &address.cache.directory, &request_.mount_point})
      make_absolute(*path);
    // These are read at the first request, when the process has left this directory.
    for (const char* name :
         {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE", "SSL_CERT_FILE", "TMPDIR"}) {
      if (const char* path = std::getenv(name); path != nullptr && *path != '\0')
        ::setenv(name, resolved_path(path).c_str(), 1);
    }
    address.has_lasting_files = request_.writable;
    request_.version = common_.version;
    request_.threads = common_.threads;
    console.quiet = true;
    if (!log_file_.empty() && Store{address}.owns(log_file_))
      throw UsageError{"--log: ", log_file_, " belongs to the store"};
    File log = log_file_.empty() ? File{} : File::open(log_file_, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (foreground_) {
      request_.on_ready = [&] {
        if (log) ::dup2(log.descriptor(), STDERR_FILENO);
      };
    } else {
      background_.emplace(std::exchange(log, {}));

      console.on_message = [this](const std::string& text) {
        if (background_->uses_system_log()) ::syslog(LOG_DAEMON | LOG_ERR, "%s", text.c_str());
      };
    }
    Store store{address};
    // A credential_process may be named relative to this directory, and is run again.
    if (background_)
      request_.on_ready = [&] { background_->detach(!store.data_location().starts_with("s3://")); };
    mount(store, request_, console);
  }

  CommonOptions common_;
  MountRequest request_;
  std::string log_file_;
  bool foreground_ = false;
  std::optional<bool> asks_for_rw_;
  std::optional<Background> background_;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::MountTool>("sfmount", argc, argv);
}
