#include "rte/process/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <cstdlib>

namespace libdpm::rte {

Pipe open_pseudoterminal() {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Descriptor master(posix_openpt(flags));
  if (!master || unlockpt(master.get()) != 0) return open_pipe();
  Descriptor terminal(ioctl(master.get(), TIOCGPTPEER, flags));
  termios modes{};
  if (!terminal || tcgetattr(terminal.get(), &modes) != 0) return open_pipe();
  cfmakeraw(&modes);
  tcsetattr(terminal.get(), TCSANOW, &modes);
  return {std::move(master), std::move(terminal)};
}

Pipe open_output_for(Environment& environment) {
  return environment.erase(terminal_variable) > 0 ? open_pseudoterminal() : open_pipe();
}

}  // namespace libdpm::rte
