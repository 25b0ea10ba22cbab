"""What generated tickets are made of. They are English, so that they cost a tokeniser what real ones do."""

PRODUCTS = {
    "card": ("debit card", "credit card", "new card", "virtual card"),
    "transfer": ("transfer", "wire payment", "bank transfer", "payment abroad"),
    "account": ("account", "current account", "joint account", "business profile"),
    "loan": ("loan", "personal loan", "car finance", "repayment plan"),
    "mortgage": ("mortgage", "home loan", "fixed rate deal", "remortgage"),
    "savings": ("savings", "deposit", "savings pot", "bond"),
    "insurance": ("insurance", "travel cover", "policy", "claim"),
    "pension": ("pension", "retirement fund", "annuity", "workplace scheme"),
    "shares": ("shares", "portfolio", "stock order", "investment"),
    "overdraft": ("overdraft", "credit limit", "arranged borrowing", "buffer"),
    "debit": ("direct debit", "standing order", "subscription", "monthly bill"),
}
PROBLEMS = {
    "fee": ("I was charged extra for my {}", "there is a fee on my {}", "my {} cost more than quoted"),
    "delay": ("I am still waiting for my {}", "my {} has been pending", "nothing has happened with my {}"),
    "refused": ("my {} was declined", "you rejected my {}", "my {} failed with an error"),
    "cancel": ("I have tried to cancel my {}", "I asked you to close my {}", "I wanted to stop my {}"),
    "change": ("I could not update my {}", "I tried changing details on my {}", "the address on my {} was wrong"),
    "fraud": ("someone else used my {}", "I saw suspicious activity on my {}", "a scammer got into my {}"),
    "papers": ("I requested a statement for my {}", "I lost the letter about my {}", "I needed proof of my {}"),
}
OPENINGS = ("", "Hello,", "Hi there,", "Good morning,", "Sorry, but", "Urgent:", "Dear team,", "Once again")
TIMES = ("", "today", "yesterday", "last week", "this morning", "on Monday", "over the weekend", "in March", "twice")
ENDINGS = ("", "please help", "can you check?", "what should I do?", "thanks", "call me back", "any news?", "why?")
