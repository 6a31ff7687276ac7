from gibbous.cli.commands import app

app(prog_name="gibbous")
