class Error(Exception):
    """Any failure of Kiln's. Its message names the file, the node and the cause.

    `code` is the name of a gRPC status code, such as "UNAVAILABLE" when no server answers.
    """

    __module__ = "kiln"

    def __init__(self, message: str, code: str = "INVALID_ARGUMENT") -> None:
        super().__init__(message)
        self.code = code

    def add_context(self, context: str) -> None:
        """Puts what the failure is about, such as a file's name, before the message."""
        if context:
            self.args = (f"{context}: {self}",)
