from db.statements import Statements

sql = Statements(__file__)
