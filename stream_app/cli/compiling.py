"""Explains the pause while Numba compiles, which it does only for kernels that it has not cached."""

from numba.core import event

from stream_app.cli.terminal import say


class CompilingNotice(event.Listener):
    said = False

    def on_start(self, event: event.Event) -> None:
        if not self.said:
            self.said = True
            say("Compiling kernels for this machine. It can take a minute or two; later runs use the cached result.")

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", CompilingNotice())
