from gnan_lib.cli import app

app(prog_name="gnan")
