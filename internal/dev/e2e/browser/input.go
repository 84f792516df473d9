package browser

import (
	"encoding/json"
	"fmt"
)

// Resize sets the size of the window. A narrow one is a phone's.
func (p *Page) Resize(width, height int) {
	p.tb.Helper()
	p.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}, nil)
}

// Zone sets the time zone, such as Asia/Tokyo, of the pages that are opened next.
func (p *Page) Zone(name string) {
	p.tb.Helper()
	p.call("Emulation.setTimezoneOverride", object{"timezoneId": name}, nil)
}

// Prefer sets the preferred colour scheme: light or dark.
func (p *Page) Prefer(scheme string) {
	p.tb.Helper()
	p.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// Press presses and releases a key, named as in KeyboardEvent.key.
func (p *Page) Press(key string) {
	p.tb.Helper()
	codes := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "PageDown": 34, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
	text := ""
	if key == "Enter" {
		text = "\r"
	} else if len(key) == 1 {
		text = key
	}
	p.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": codes[key], "text": text}, nil)
	p.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": codes[key]}, nil)
}

// Paste puts text into the field that has the focus.
func (p *Page) Paste(text string) {
	p.tb.Helper()
	p.call("Input.insertText", object{"text": text}, nil)
}

// Click waits for an element that matches a CSS selector, and clicks it with the mouse.
func (p *Page) Click(selector string) {
	p.tb.Helper()
	p.Drag(selector, 0.5, 0.5)
}

// Drag moves the pressed mouse along an element, between two shares of its width.
func (p *Page) Drag(selector string, from, to float64) {
	p.tb.Helper()
	element := fmt.Sprintf("document.querySelector(%q)", selector)
	p.Await("Boolean("+element+")", "true")
	var box struct{ X, Y, Width, Height float64 }
	described := p.Eval(element + `.scrollIntoView({block: "center"}), JSON.stringify(` + element + ".getClientRects()[0])")
	if err := json.Unmarshal([]byte(described), &box); err != nil {
		p.tb.Fatalf("%s is not on the screen: %s", selector, described)
	}
	mouse := func(action string, share float64) {
		p.call("Input.dispatchMouseEvent", object{"type": action, "x": box.X + share*box.Width, "y": box.Y + box.Height/2, "button": "left", "clickCount": 1}, nil)
	}
	mouse("mousePressed", from)
	mouse("mouseMoved", to)
	mouse("mouseReleased", to)
}

// AwaitClipboard waits until what was last copied begins with some text.
func (p *Page) AwaitClipboard(prefix string) {
	p.tb.Helper()
	p.call("Browser.grantPermissions", object{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}}, nil)
	p.Await(`navigator.clipboard.readText().then((text) => "copied: " + text)`, "copied: "+prefix)
}
