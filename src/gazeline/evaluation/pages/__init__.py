"""Write the HTML pages, and draw the figures on them."""
