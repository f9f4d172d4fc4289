from argand.cli import app

app(prog_name="argand")
